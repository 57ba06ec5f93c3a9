import numpy as np
from scipy import ndimage

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal

crop, suppress = jo.image.crop_and_resize, jo.image.non_max_suppression
images, owners = normal(2, 3, 5, 3), ints([1, 0, 1, 1])
boxes = floats(
    [[0.1, 0.13, 0.8, 0.9], [0.9, 0.7, 0.2, 0.05], [0.3, -0.2, 1.4, 0.6], [0.11, 0.1, 0.7, 0.93]]
)
scores = floats([0.6, 0.2, 0.3, 0.9])


def crop_and_resize(images, boxes, box_indices, size, method="linear", fill_value=0):
    def one(image, box):
        axes = (np.linspace(*box[i::2], size[i]) * (image.shape[i] - 1) for i in (0, 1))
        at = np.meshgrid(*axes, np.arange(image.shape[2]), indexing="ij")
        return ndimage.map_coordinates(image, at, order=int(method == "linear"), cval=fill_value)

    return np.stack([one(images[i], box) for i, box in zip(box_indices, boxes, strict=True)])


def non_max_suppression(boxes, scores, size, iou_threshold):
    def overlap(a, b):
        (low, high), (other_low, other_high) = (np.sort(box.reshape(2, 2), 0) for box in (a, b))
        shared = (np.minimum(high, other_high) - np.maximum(low, other_low)).clip(0).prod()
        return shared / ((high - low).prod() + (other_high - other_low).prod() - shared)

    chosen = []
    for i in np.argsort(-scores, stable=True):
        chosen += [i] * all(overlap(boxes[i], boxes[j]) <= iou_threshold for j in chosen)
    return np.array([*chosen, *[-1] * size][:size])


CASES = [
    Case(crop, crop_and_resize, images, boxes, owners, (2, 3), fill_value=7, fixed="boxes"),
    Case(crop, crop_and_resize, images, boxes, owners, (2, 2), method="nearest", fixed="boxes"),
    Case(suppress, non_max_suppression, boxes, scores, 4, iou_threshold=floats(0.5), derivatives=0),
]

REFUSALS = [
    BadValue(crop, r"box_indices\[0\] is 2", images, boxes, owners + 1, 2),
    Refusal(crop, ValueError, "a row of 4 and an index", images, boxes, owners[1:], 2),
    BadValue(suppress, r"scores\[0\] is nan", boxes, scores * np.nan, 2),
    BadValue(suppress, "must be from 0 to 1", boxes, scores, 2, iou_threshold=floats(2)),
]
