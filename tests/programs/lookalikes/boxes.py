"""Greedy box suppression in PyTorch: `boxes.py loop` by pairs, `boxes.py vectorised` at once."""

import sys

import torch


def random_boxes(count):
    corners = torch.rand(count, 2, generator=torch.Generator().manual_seed(0)) * 1000
    return torch.cat([corners, corners + 30], 1)


def overlap(one, other):
    low = torch.max(one[:2], other[:2])
    high = torch.min(one[2:], other[2:])
    return (high - low).clamp(min=0).prod() / 900


def suppress_one_by_one(boxes):
    kept = []
    for box in boxes:
        for other in kept:
            if overlap(box, other) > 0.5:
                break
        else:
            kept.append(box)
    return len(kept)


def suppress_at_once(boxes):
    low = torch.max(boxes[:, None, :2], boxes[None, :, :2])
    high = torch.min(boxes[:, None, 2:], boxes[None, :, 2:])
    covered = (high - low).clamp(min=0).prod(2) / 900 > 0.5
    return int((~covered.tril(-1).any(1)).sum())


if __name__ == "__main__":
    torch.set_num_threads(1)
    suppress = suppress_one_by_one if sys.argv[1] == "loop" else suppress_at_once
    print(suppress(random_boxes(220)))
