"""A call of each native op that has no NumPy reference in `tests/nd4j/test_catalogue.py`."""

import numpy as np

from tests.case import floats, ints, normal

x, y, row, cube = normal(4, 3), normal(4, 3, seed=1), normal(3), normal(2, 3, 4)
positive, p = abs(x) + 0.5, 1 / (1 + np.exp(y))
square = normal(3, 3) + 3 * np.eye(3, dtype=np.float32)[[1, 0, 2]]
definite, weights = square @ square.T, floats([[1], [0], [2], [0.5]])
image, pixels, volume = normal(2, 3, 5, 4), abs(normal(2, 4, 5, 3)) / 3, normal(1, 2, 3, 2, 2)
ids, repeats = ints([0, 0, 2, 2]), floats([3, 1, 3, 2, 1])
boxes = floats([[0, 0, 0.5, 0.5], [0, 0.1, 0.5, 0.6], [0.9, 0.9, 0.4, 0.3], [0.1, 0.2, 1.2, 0.7]])
scores = floats([0.5, 0.9, 0.3, 0.7])
WINDOW = [2, 2, 1, 2, 1, 0, 1, 1, 0]

# For a batch of 2, 5 steps, 3 features and 4 units.
steps, h, c, lengths = normal(5, 2, 3), normal(2, 4), normal(2, 4, seed=1), ints([3, 5])
wx, wh, b, peepholes = normal(3, 16) / 2, normal(4, 16) / 2, normal(16), normal(12)
block = np.r_[wx, wh], *peepholes.reshape(3, 4), b
plain, other = (wx[:, :4], wh[:, :4], b[:8]), (wx[:, 4:8], wh[:, 4:8], b[8:])


def twice(w):
    return np.stack([w, w[::-1]])


def calls(names, *inputs, i=(), t=(), b=(), note=""):
    return {f"{name} {note}".strip(): (name, inputs, (i, t, b)) for name in names.split()}


def each(*tables):
    return {key: call for table in tables for key, call in table.items()}


MATH = each(
    calls("lgamma digamma", 3 * x),
    calls("digamma", floats([0, -1]), note="at its poles"),
    calls("polygamma", floats([0, 1, 2]), positive[0]),
    calls("zeta", positive + 1, positive),
    calls("igamma igammac", positive, p),
    calls("igamma", floats([2]), floats([40]), note="far out"),
    calls("betainc", positive, 3 * p, p),
    calls("axpy legacy_axpy", x, y, t=[2.5]),
    calls("reversemod", floats([3.5, -2]), floats([8.2, 7])),
    calls("mergeadd mergeavg mergemax mergemaxindex", x, y, p),
    calls("set copy", x, y),
    calls("is_numeric_tensor to_double to_float16 to_float32 to_int32 to_int64", 3 * x),
    calls("eq_scalar neq_scalar gt_scalar gte_scalar lt_scalar lte_scalar", row, row.clip(0)),
    calls("eq_scalar gte_scalar lte_scalar", row, row[[0, 0, 0]], note="at a tie"),
    calls("clipbyvalue", x, t=[-0.5, 0.7]),
    calls("clipbynorm clipbyavgnorm", np.float64(x), i=[1], t=[0.4]),
    calls(
        "amax_pairwise amin_pairwise max_pairwise min_pairwise remainder pow_pairwise",
        4 * positive,
        y,
    ),
    calls("fmod", 4 * x, y),
    calls("eps", x, x.clip(0)),
    calls("clipbynorm", x, t=[1.5], note="of all"),
    calls("clip_by_global_norm", x, row, t=[1.5]),
    calls("sgd_updater", x, t=[0.1]),
    calls("apply_sgd", x, y, t=[0.1]),
    calls("nesterovs_updater ada_grad_updater", x, positive, t=[0.1, 0.3]),
    calls("rms_prop_updater", x, positive, t=[0.1, 0.8, 0.3]),
    calls("rms_prop_updater", x, positive, *floats([0.1, 0.8, 0.3]), note="from inputs"),
    calls("ada_delta_updater", x, positive, p, t=[0.8, 0.3]),
    calls(
        "adam_updater adabelief_updater nadam_updater ada_max_updater",
        x,
        positive,
        y,
        i=[2],
        t=[0.1, 0.8, 0.9, 0.3],
    ),
    calls("ams_grad_updater", x, positive, y, 2 * p, i=[2], t=[0.1, 0.8, 0.9, 0.3]),
    calls(
        """broadcastadd broadcastsub broadcastmul broadcastdiv broadcastrsub broadcastrdiv
        broadcastcopy broadcast_max broadcast_min broadcast_amax broadcast_amin broadcast_equalto
        broadcast_notequal broadcast_greaterthan broadcast_greaterthanorequal broadcast_lessthan
        broadcast_lessthanorequal""",
        *(cube, cube[0, :, 0]),
        i=[1],
    ),
)
REDUCE = each(
    calls("reduce_norm1 reduce_norm2 reduce_norm_max reduce_sqnorm", cube, i=[0, 2], b=[True]),
    calls("reduce_logsumexp", cube, i=[1], t=[1.0]),
    calls("reduce_logsumexp", floats([[0, 0], [800, 800]]), i=[1], note="of rows far apart"),
    calls("argamax argamin", floats([[1, -3, 0.5], [2, 4, -1]]), i=[1]),
    calls("argamin", floats([-3, 1]), note="after a negative"),
    *(
        calls("norm", x, i=[1] if mode else [0, 1], t=[float(mode)], note=f"in mode {mode}")
        for mode in range(5)
    ),
    calls("reduce_variance reduce_stdev", x, i=[0], b=[False, True]),
    calls("reduce_variance", x, note="of all"),
    calls("moments", cube, i=[0, 2]),
    calls("sufficient_statistics", cube, ints([0, 2]), floats(2)),
    calls("normalize_moments", *map(np.float64, (4, x, positive)), t=[2.0]),
    calls("zero_fraction", x.round()),
    calls("ismax", floats([[1, 3, 3], [2, 0, 1]]), i=[1]),
    calls("is_non_decreasing is_strictly_increasing", ids),
    *(
        calls("percentile", x, i=[0], t=[50.0, float(m), 1.0], note=f"in mode {m}")
        for m in range(3)
    ),
    calls("nth_element", x, ints(2), i=[1]),
    calls("in_top_k", floats([[1, 3, 3], [2, 0, 1], [2, 2, 2]]), ints([2, 0, 0]), i=[1]),
    calls("bincount", ids),
    calls("bincount", ids, x[:, 0], i=[4, 6], note="with weights"),
    calls("bincount", ids, i=[0, 2], note="cut short"),
    calls("histogram", x, i=[4]),
    calls("histogram_fixed_width", x, floats([-0.5, 1]), i=[4]),
    calls("confusion_matrix", ids, ints([1, 0, 2, 2])),
    calls("confusion_matrix", ids, ids, floats([1.5, 2, 3, 1]), i=[4], note="with weights"),
)
INDEX = each(
    calls("Where where_np", x > 0),
    calls("Where where_np", x > 0, x, y, note="with arrays"),
    calls("choose", x, i=[3], t=[0.2]),
    calls("choose", x, y, i=[2], note="between arrays"),
    calls("unique unique_with_counts", repeats),
    calls("listdiff", repeats, floats([2, 7])),
    calls("segment_sum segment_mean segment_prod segment_max segment_min", x, ids),
    calls(
        " ".join(f"unsorted_segment_{how}" for how in ("mean", "prod", "max", "min", "sqrt_n")),
        *(x, ints([2, 0, 2, 2])),
        i=[4],
    ),
    calls(
        "compat_sparse_to_dense", np.int64([[0, 1], [1, 2]]), np.int64([2, 3]), row[:2], floats(7)
    ),
    calls("scatter_update", floats([[1, 2], [3, 4]]), floats([[5, 7]]), i=[4, 1, 1, 1, 1]),
    calls("create_view", cube, np.int64([0, 1, 1, 1, 1]), np.int64([1, 2, 1, 0, 2, 1, 0])),
    calls("tear", cube, i=[1]),
    calls("order", ids, i=[1]),
    calls("create", ints([2, 3]), i=[99, 5], b=[True]),
    *(
        calls("min_max_datatype", i=[code, end], note=f"{code} {end}")
        for code in (5, 7)
        for end in (0, 1)
    ),
)
LOSS = each(
    *(
        calls(
            "absolute_difference_loss mean_sqerr_loss hinge_loss log_poisson_loss"
            " mean_pairwssqerr_loss",
            x,
            weights,
            p.round(),
            i=[m],
            note=f"reduced by {m}",
        )
        | calls(
            "huber_loss sigm_cross_entropy_loss softmax_cross_entropy_loss",
            x,
            weights,
            p,
            i=[m],
            t=[0.3],
            note=f"reduced by {m}",
        )
        | calls("cosine_distance_loss", x, weights, y, i=[m, 1], note=f"reduced by {m}")
        for m in range(4)
    ),
    calls("log_poisson_loss", x, weights, positive, i=[0, 1], note="in full"),
    calls("log_poisson_loss", floats([0]), floats(1), floats([0]), i=[0, 1], note="in full at 0"),
    calls("l2_loss", x),
    calls("weighted_cross_entropy_with_logits", p, x, positive[0]),
    calls("ctc_loss", ints([[1, 2], [2, 1]]), normal(2, 5, 4), ints([2, 1]), ints([5, 4]), i=[0]),
    calls(
        "ctc_loss",
        ints([[1, 2], [2, 1]]),
        normal(2, 5, 4),
        ints([2, 1]),
        ints([5, 4]),
        i=[3],
        note="with the last blank",
    ),
    calls("ctc_beam", normal(2, 4, 3), ints([4, 3]), i=[2, 25, 2], b=[True]),
    calls("ctc_beam", normal(2, 4, 3), ints([4, 3]), i=[0, 25, 2], note="unnormalised"),
)
LINALG = each(
    calls("trace matrix_diag matrix_diag_part", cube),
    calls("diag", x[:2]),
    calls("diag_part", normal(2, 2, 2, 2)),
    calls("matrix_set_diag", cube, x[:2]),
    calls("matrix_band_part", cube, i=[1, 0]),
    calls("triu", cube, i=[1]),
    calls("triu", row, note="of a vector"),
    calls("cross", x, y),
    calls("tensormmul", cube, x, i=[2, 2, 1, 2, 0, 1]),
    calls("cholesky logdet", definite),
    calls("matrix_determinant log_matrix_determinant matrix_inverse lu qr", square),
    calls("qr", x, note="of a tall matrix"),
    calls("qr", x, b=[True], note="in full"),
    calls("qr", x.T, b=[True], note="of a wide matrix"),
    calls("qr", x.T, note="of a wide matrix, padded"),
    calls("svd", x[:3, :2], i=[0, 1, 16], note="with other signs"),
    calls("svd", x, i=[0, 0, 16]),
    calls("svd", floats([[0, 2], [3, 0]]), i=[0, 1, 16], note="with a diagonal of zeros"),
    calls("eig", floats([[2, 1], [0, 3]])),
    calls("sqrtm", floats([[4, 5], [0, 9]])),
    calls("solve", square, x.T, b=[True]),
    calls("triangular_solve", square, x.T),
    calls("triangular_solve", np.triu(square), x.T, b=[False, True], note="adjoint"),
    calls("lstsq", x, y[:, :2], t=[0.5], b=[True]),
)
NN = each(
    calls(
        "crelu elu selu hardsigmoid hardtanh lrelu softplus softsign rationaltanh rectifiedtanh",
        2 * x,
    ),
    calls("elu lrelu thresholdedrelu relu6", 4 * x, t=[0.3], note="with a number"),
    calls("softplus", floats([1000]), note="far out"),
    calls("prelu", cube, normal(1, 4), i=[1]),
    calls("relu_layer", x, square, row),
    calls("batchnorm", cube, row, positive[0], x[0], y[0], i=[1, 1, 1], t=[0.01]),
    calls("fused_batch_norm", image, x[:, 0], y[:, 0], i=[0, 1], t=[0.01]),
    calls(
        "fused_batch_norm",
        image,
        row,
        x[0],
        y[0],
        positive[0],
        i=[1, 0],
        t=[0.01],
        note="in inference",
    ),
    calls("standardize", np.r_[x, np.ones((1, 3), np.float32)], i=[1]),
    calls("layer_norm", cube, row, y[0], i=[1, 2], b=[True]),
    calls("lrn", image, i=[1], t=[2.0, 0.5, 0.75]),
    calls("fake_quant_with_min_max_vars", x, floats([-0.7]), floats([1.1]), i=[4], b=[True]),
    calls("fake_quant_with_min_max_vars_per_channel", x, -positive[0], positive[1], i=[5]),
    calls(
        "dot_product_attention",
        cube,
        normal(2, 3, 5),
        normal(2, 2, 5),
        floats(normal(2, 5) > -0.5),
        i=[1, 1],
    ),
    calls(
        "multi_head_dot_product_attention",
        *(cube, normal(2, 3, 5), normal(2, 3, 5, seed=1)),
        *(normal(2, 2, 3, seed=i) for i in range(3)),
        x,
        i=[1, 1],
    ),
    *(
        calls("conv1d", cube, normal(2, 3, 2), row[:2], i=[2, 1, 1, 2, m], note=f"in mode {m}")
        for m in range(3)
    ),
    calls("pointwise_conv2d", image, normal(1, 1, 4, 3), row, i=[1]),
    calls("sconv2d", image, normal(2, 2, 3, 2), normal(1, 1, 6, 3), row, i=WINDOW),
    calls("deconv2d", image, normal(2, 2, 2, 3), row[:2], i=WINDOW),
    calls("deconv2d", image, normal(3, 2, 2, 4), i=[3, 2, 2, 2, 0, 0, 1, 1, 1, 1], note="SAME"),
    calls(
        "deconv3d", volume, normal(2, 2, 1, 3, 2), row, i=[2, 2, 1, 1, 2, 1, 0, 0, 0, 1, 1, 1, 0]
    ),
    calls("dilation2d", image, normal(2, 2, 4), i=[1, 1, 1, 2, 1, 1, 2, 1, 1]),
    calls("im2col", image, i=WINDOW, t=[7.0]),
    calls("col2im", normal(1, 2, 2, 2, 4, 2), i=[1, 2, 1, 0, 3, 4, 1, 1, 0]),
    calls("pnormpool2d", image, i=[*WINDOW, 3]),
    calls("max_pool_with_argmax", floats([[[[1, 4], [3, 2]]]]), i=[2, 2, 2, 2, 0, 0, 1, 1, 0]),
    calls("upsampling2d", image, i=[2, 3]),
    calls("upsampling3d", volume, i=[2, 1, 3, 1]),
)
RECURRENT = each(
    calls(
        "lstmCell",
        steps[0],
        h[:, :2],
        c,
        wx,
        wh[:2],
        peepholes,
        x[:, :2],
        b,
        i=[1, 1],
        t=[0.8, 0.3, 1.0],
    ),
    calls("lstm", steps, h, c, wx, wh, peepholes, normal(4, 4), b, i=[0, 0], t=[0.0, 0.0, 0.5]),
    calls("lstmBlockCell", steps[0], c, h, *block, i=[1], t=[1.0, 0.8]),
    calls("lstmBlock", np.int64(5), steps, c, h, *block, i=[0, 0], t=[1.0, 0.0]),
    calls(
        "lstmBlock",
        np.int64(5),
        steps.transpose(1, 2, 0),
        c,
        h,
        *block,
        i=[1, 1],
        t=[1.0, 0.0],
        note="time last",
    ),
    calls(
        "lstmLayerCell",
        steps[0],
        wx,
        wh,
        b,
        h,
        c,
        peepholes,
        i=[7, 8, 9],
        t=[0.8, 0.5],
        b=[True, True],
    ),
    *(
        calls(
            "lstmLayer",
            steps,
            wx,
            wh,
            b,
            lengths,
            h,
            c,
            i=[0, d, 2, 0, 0],
            t=[0.0],
            b=[*[True] * 4, False, *[True] * 3],
            note=f"in direction {d}",
        )
        for d in (0, 1)
    ),
    *(
        calls(
            "lstmLayer",
            *(
                np.moveaxis(steps, 0, layout % 3),
                *map(twice, (wx, wh, b)),
                lengths,
                *map(twice, (h, c, peepholes)),
            ),
            i=[layout, d, 2, 6, 4],
            t=[0.9, 1.5, 0.5, 0.2],
            b=[True] * 8,
            note=f"in direction {d}",
        )
        for layout, d in ((1, 2), (2, 3), (3, 4))
    ),
    calls("gruCell", steps[0], h, block[0][:, :8], block[0][:, 8:12], b[:8], b[8:12]),
    calls("gru", steps, h, wx[:, :12], wh[:, :12], b[:12]),
    calls("sruCell", steps[0], x[:2], wx[:, :9], b[:6]),
    calls("sru", steps.transpose(1, 2, 0), wx[:, :9].T, b[:6], x[:2], p[:2]),
    calls("sru_bi", normal(1, 1, 4), wh[:, :12], b[:8], c[:1], abs(h[:1]), note="for one step"),
    calls("sru_bi", normal(5, 2, 4), wh[:, :12], b[:8], c, abs(h)),
    calls("static_rnn", steps, *plain, h, lengths),
    calls("dynamic_rnn", steps.swapaxes(0, 1), *plain, lengths),
    calls("static_bidirectional_rnn", steps, *plain, *other, h, c, lengths),
    calls("dynamic_bidirectional_rnn", steps, *plain, *other, h, c, lengths, i=[1]),
)
IMAGE = each(
    calls("rgb_to_grs rgb_to_hsv hsv_to_rgb rgb_to_yiq yiq_to_rgb rgb_to_yuv yuv_to_rgb", pixels),
    calls("rgb_to_hsv", abs(image) / 3, i=[1], note="channels first"),
    calls("adjust_contrast adjust_contrast_v2 adjust_hue adjust_saturation", pixels, t=[0.7]),
    *(
        calls(f"resize_{name}", pixels, ints([7, 4]), b=flags, note=str(flags))
        for name in ("bilinear", "nearest_neighbor", "bicubic")
        for flags in ([False, False], [True, False], [False, True])
    ),
    *(calls("resize_area", pixels, ints([7, 3]), b=[f], note=str(f)) for f in (False, True)),
    *(
        calls("resize_images", pixels, ints([7, 3]), i=[m], note=f"by method {m}")
        for m in (0, 1, 3)
    ),
    *(
        calls("image_resize", pixels, ints([7, 3]), i=[m], b=[False, f], note=f"by method {m} {f}")
        for m in range(8)
        for f in (False, True)
    ),
    *(
        calls(
            "crop_and_resize",
            pixels,
            boxes,
            ids // 2,
            ints([3, 2]),
            i=[m],
            t=[7.0],
            note=f"by method {m}",
        )
        for m in (0, 1)
    ),
    *(
        calls("extract_image_patches", image, i=[2, 2, 1, 2, 1, 2, m], note=f"in mode {m}")
        for m in (0, 1)
    ),
    calls("draw_bounding_boxes", normal(2, 8, 9, 3), boxes.reshape(2, 2, 4), x[:2]),
    calls("non_max_suppression non_max_suppression_v3", boxes, scores, i=[3], t=[0.5, 0.1]),
    calls(
        "non_max_suppression_v3",
        boxes,
        scores,
        ints(4),
        floats(0.5),
        floats(0.4),
        note="from inputs",
    ),
    calls(
        "non_max_suppression_overlaps",
        floats(np.equal.outer([0, 0, 1, 2], [0, 0, 1, 2])),
        scores,
        i=[3],
        t=[0.5, 0.1],
    ),
)
CATALOGUE = each(MATH, REDUCE, INDEX, LOSS, LINALG, NN, RECURRENT, IMAGE)
