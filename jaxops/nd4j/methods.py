"""What SameDiff's methods build. Made by `python -m tools.recording.samediff_names`."""

# A method that builds the op of its own name stands alone.
_BUILDS = dict(
    SDBaseOps="""
        all any argmax argmin assign batchMmul:batched_gemm castTo:cast clipByNorm:clipbynorm
        clipByValue:ClipByValue concat create createView:create_view cumprod cumsum dot
        dynamicPartition:dynamic_partition dynamicStitch:dynamic_stitch eq:equals,equals_scalar
        expandDims:expand_dims fill flatten gather gatherNd:gather_nd gt:greater,greaterthan_scalar
        gte:greater_equal,greaterthanorequal_scalar identity invertPermutation:invert_permutation
        isNumericTensor:is_numeric_tensor linspace:lin_space lt:less,lessthan_scalar
        lte:less_equal,lessthanorequal_scalar matchCondition:match_condition_transform
        matchConditionCount:match_condition max:maximum,reduce_max mean:reduce_mean merge
        min:minimum,reduce_min minMax:min_max_datatype mmul:matmul neq:not_equals,notequals_scalar
        norm1:reduce_norm1 norm2:reduce_norm2 normmax:reduce_normmax oneHot:onehot onesLike:ones_as
        permute prod:reduce_prod range rank repeat replaceWhere:car,cas reshape reverse
        reverseSequence:reverse_sequence scalarFloorMod:fmod_scalar scalarMax:max_scalar
        scalarMin:scalar_min scalarSet:set_scalar scatterAdd:scatter_add scatterDiv:scatter_div
        scatterMax:scatter_max scatterMin:scatter_min scatterMul:scatter_mul scatterSub:scatter_sub
        scatterUpdate:scatter_update segmentMax:segment_max segmentMean:segment_mean
        segmentMin:segment_min segmentProd:segment_prod segmentSum:segment_sum
        sequenceMask:sequence_mask setShape:set_shape shape:shape_of size sizeAt:size_at slice
        sparseToDense:compat_sparse_to_dense split splitV:split_v squaredNorm:reduce_sqnorm squeeze
        stack standardDeviation:std stridedSlice:strided_slice sum:reduce_sum switchOp:switch
        tensorMmul:tensordot tile transpose unsortedSegmentMax:unsorted_segment_max
        unsortedSegmentMean:unsorted_segment_mean unsortedSegmentMin:unsorted_segment_min
        unsortedSegmentProd:unsorted_segment_prod unsortedSegmentSqrtN:unsorted_segment_sqrt_n
        unsortedSegmentSum:unsorted_segment_sum unstack variance:var where:Where whereNumpy:where_np
        zerosLike:zeroslike
    """,
    SDMath="""
        abs acos acosh add:add,add_scalar and asin asinh asum atan atan2:tf_atan2 atanh
        bitShift:shift_bits bitShiftRight:rshift_bits bitShiftRotl:cyclic_shift_bits
        bitShiftRotr:cyclic_rshift_bits ceil clipByAvgNorm:clipbyavgnorm clipByNorm:clipbynorm
        clipByValue:ClipByValue confusionMatrix:confusion_matrix cos cosh
        cosineDistance:cosinedistance cosineSimilarity:cosinesimilarity countNonZero countZero cross
        cube diag diagPart:diag_part div:div_scalar,divide embeddingLookup:embedding_lookup entropy
        erf erfc euclideanDistance:euclidean exp expm1 eye firstIndex:first_index floor
        floorDiv:floordiv floorMod:floormod,fmod_scalar hammingDistance:hammingdistance iamax:argmax
        iamin:argmin isFinite:isfinite isInfinite:isinf isMax:ismax isNaN:isnan
        isNonDecreasing:is_non_decreasing isStrictlyIncreasing:is_strictly_increasing
        jaccardDistance:jaccarddistance lastIndex:last_index listDiff:listdiff log:log,log_x log1p
        logEntropy:logentropy logSumExp:reduce_logsumexp manhattanDistance:manhattan
        matrixDeterminant:matrix_determinant matrixInverse:matrix_inverse max:maximum
        mean:reduce_mean mergeAdd:mergeadd mergeAvg:mergeavg mergeMax:mergemax
        mergeMaxIndex:mergemaxindex meshgrid min:minimum mod moments mul:mul_scalar,multiply neg
        norm1:reduce_norm1 norm2:reduce_norm2 normMax:reduce_normmax
        normalizeMoments:normalize_moments or pow:Pow,pow prod:reduce_prod
        rationalTanh:rational_tanh rdiv:rdiv_scalar,reversedivide reciprocal:Reciprocal
        rectifiedTanh:rectified_tanh reduceAMax:amax reduceAmean:amean reduceAmin:amin
        reduceMax:reduce_max reduceMin:reduce_min round rsqrt rsub:reversesubtract,rsub_scalar
        setDiag:matrix_set_diag shannonEntropy:shannonentropy sign sin sinh sqrt square
        squaredDifference:squaredsubtract squaredNorm:reduce_sqnorm standardize step
        sub:sub_scalar,subtract sum:reduce_sum tan tanh trace xor zeroFraction:zero_fraction
    """,
    SDNN="""
        batchNorm:batchnorm biasAdd:biasadd cReLU:crelu dotProductAttention:dot_product_attention
        dropout:legacy_dropout dropoutInverted:dropout_inverted elu gelu hardSigmoid:hard_sigmoid
        hardTanh:hardtanh hardTanhDerivative:hardtanhderivative layerNorm:layer_norm
        leakyRelu:leakyrelu leakyReluDerivative:leakyreluderivative linear:xw_plus_b
        logSigmoid:logsigmoid logSoftmax:log_softmax
        multiHeadDotProductAttention:multi_head_dot_product_attention pad preciseGelu:precise_gelu
        prelu relu relu6 reluLayer:relu_layer selu sigmoid sigmoidDerivative:sigmoid_bp softmax
        softmaxDerivative:softmax_bp softplus softsign softsignDerivative:softsignderivative swish
        tanh topK:top_k
    """,
    SDCNN="""
        avgPooling2d:avgpool2d avgPooling3d:avgpool3dnew batchToSpace:batch_to_space col2Im:col2im
        conv1d conv2d conv3d:conv3dnew deconv2d deconv3d depthToSpace:depth_to_space
        depthWiseConv2d:depthwise_conv2d dilation2D:dilation2d
        extractImagePatches:extract_image_patches im2Col:im2col localResponseNormalization:lrn
        maxPoolWithArgmax:max_pool_with_argmax maxPooling2d:maxpool2d maxPooling3d:maxpool3dnew
        separableConv2d:sconv2d spaceToBatch:space_to_batch spaceToDepth:space_to_depth upsampling2d
        upsampling3d
    """,
    SDRNN="""
        gru gruCell lstmCell:lstmBlockCell lstmLayer lstmblock:lstmBlock sru sruCell
    """,
    SDLoss="""
        absoluteDifference:absolute_difference_loss cosineDistance:cosine_distance_loss
        ctcLoss:ctc_loss hingeLoss:hinge_loss huberLoss:huber_loss l2Loss:l2_loss logLoss:log_loss
        logPoisson:log_poisson_loss meanPairwiseSquaredError:mean_pairwssqerr_loss
        meanSquaredError:mean_sqerr_loss sigmoidCrossEntropy:sigm_cross_entropy_loss
        softmaxCrossEntropy:softmax_cross_entropy_loss
        sparseSoftmaxCrossEntropy:sparse_softmax_cross_entropy_loss_with_logits
    """,
    SDLinalg="""
        cholesky cross diag diag_part eig logdet lstsq lu matmul matrixBandPart:matrix_band_part
        matrixDeterminant:matrix_determinant matrixInverse:matrix_inverse mmul:matmul qr solve svd
        tri triangularSolve:triangular_solve triu
    """,
    SDImage="""
        adjustContrast:adjust_contrast_v2 adjustHue:adjust_hue adjustSaturation:adjust_saturation
        cropAndResize:crop_and_resize extractImagePatches:extract_image_patches hsvToRgb:hsv_to_rgb
        imageResize:image_resize nonMaxSuppression:non_max_suppression pad randomCrop:random_crop
        resizeBiCubic:resize_bicubic resizeBiLinear:resize_bilinear rgbToHsv:rgb_to_hsv
        rgbToYiq:rgb_to_yiq rgbToYuv:rgb_to_yuv yiqToRgb:yiq_to_rgb yuvToRgb:yuv_to_rgb
    """,
    SDRandom="""
        bernoulli:distribution_bernoulli binomial:distribution_binomial
        exponential:random_exponential logNormal:distribution_lognormal normal:distribution_gaussian
        normalTruncated:distribution_truncated uniform:distribution_uniform
    """,
    SDBitwise="""
        and:bitwise_and bitRotl:cyclic_shift_bits bitRotr:cyclic_rshift_bits bitShift:shift_bits
        bitShiftRight:rshift_bits bitsHammingDistance:bits_hamming_distance leftShift:shift_bits
        leftShiftCyclic:cyclic_shift_bits or:bitwise_or rightShift:rshift_bits
        rightShiftCyclic:cyclic_rshift_bits xor:bitwise_xor
    """,
)

METHODS = {
    f"{owner}.{method}": (ops or method).split(",")
    for owner, entries in _BUILDS.items()
    for method, _, ops in (entry.partition(":") for entry in entries.split())
}
