"""torchvision's operators, with boxes that are tiny, swapped or outside the image."""

import torch
from torch import nn, rand, randn, tensor
from torchvision import ops

from yardstick.suites.programs import Holder, case

ODD_BOXES = tensor([[3, 3, 3.4, 3.2], [-9, -7, 4, 5], [10, 12, 40, 33], [9, 9, 2, 3], [2, 3, 9, 9], [5, 5, 5, 8]])


def boxes(count):
    corner = rand(count, 2) * 8
    return torch.cat([torch.cat([corner, corner + rand(count, 2) * 12], 1), ODD_BOXES])


def on_regions(program, channels=3):
    def run(images, count):
        found = boxes(count)
        regions = torch.cat([torch.randint(images, (len(found), 1)), found], 1)
        return randn(images, channels, 7 + images, 13 - images), regions

    return lambda: case(program, run(2, 3), run(3, 5))


def suppression():
    def run(count):
        return boxes(count), randn(count + len(ODD_BOXES)).round()

    nothing = torch.zeros(0, 4), torch.zeros(0)
    return case(lambda b, s: (ops.nms(b, s, 0.3), ops.nms(b, s, 0.0), ops.nms(b, s, 1.5)), run(20), run(9), nothing)


def alignments(x, regions):
    return [ops.roi_align(x, regions, (3, 2), 0.5, n, aligned) for n in (-1, 2) for aligned in (False, True)]


def deformation():
    def program(x, weight, bias, offset, mask):
        settings = {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 2)}
        return (
            ops.deform_conv2d(x, offset, weight, bias, mask=mask, **settings),
            ops.deform_conv2d(x, offset[:, :12], weight, **settings),
        )

    def run(batch):
        return randn(batch, 6, 7, 5), randn(4, 3, 3, 2), randn(4), randn(batch, 36, 4, 7) * 2, rand(batch, 18, 4, 7)

    return case(program, run(2), run(3))


def detection_head():
    def program(self, image, proposals):
        pooled = ops.roi_align(self.backbone(image).relu(), [proposals], 3, 0.5, 2, aligned=True).flatten(1)
        found = ops.clip_boxes_to_image(proposals + self.shift(pooled), image.shape[-2:])
        scores = self.score(pooled).sigmoid()[:, 0]
        kept = ops.nms(found, scores, 0.4)
        return found[kept], scores[kept]

    head = Holder(program, backbone=nn.Conv2d(3, 4, 3, 2, 1), shift=nn.Linear(36, 4), score=nn.Linear(36, 1))
    return case(head, (randn(1, 3, 24, 24), boxes(20)), (randn(1, 3, 24, 24), boxes(31)))


CASES = {
    "nms": suppression,
    "roi_align": on_regions(alignments),
    "ps_roi_align": on_regions(lambda x, r: [ops.ps_roi_align(x, r, (3, 2), 0.5, n) for n in (-1, 2)], 12),
    "roi_pool": on_regions(lambda x, r: ops.roi_pool(x, r, (3, 2), 0.5)),
    "ps_roi_pool": on_regions(lambda x, r: ops.ps_roi_pool(x, r, (3, 2), 0.5), 12),
    "deform_conv2d": deformation,
    "detection_head": detection_head,
}
FIRST_OPSET = {"nms": 10, "detection_head": 10}
