"""What a competent user would write, where no library has the feature."""

from itertools import pairwise

import timm
import torch
from torch import nn
from torch.nn.functional import cross_entropy, one_hot
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


def ecl_as_printed(loss, z_s, z_t, p_s, p_t):
    """The first step of Algorithms 1 to 3, looping over classes and bins."""
    s_s, s_t, classes = z_s.softmax(1), z_t.softmax(1), z_s.shape[1]
    if loss.paradigm == "top_label":
        groups, classes = [(s_s.amax(1, True), s_t.amax(1, True), p_s[:, None], p_t[:, None])], 1
    elif loss.paradigm == "class_wise":
        groups = [[x[:, k : k + 1] for x in (s_s, s_t, p_s, p_t)] for k in range(classes)]
    else:
        groups = [(s_s, s_t, p_s, p_t)]
    total = 0
    for s_s, s_t, p_s, p_t in groups:
        w_s, w_t = ((-(s[:, None] - loss.anchors).square().sum(2) / loss.tau).softmax(1) for s in (s_s, s_t))
        for j in range(len(loss.anchors)):
            with torch.no_grad():
                n_s, n_t = w_s[:, j].sum(), w_t[:, j].sum()
                if min(n_s, n_t) < torch.finfo(torch.float32).eps:
                    continue
                share, m_s, m_t, u_t = n_t / len(s_t), w_s[:, j] @ p_s / n_s, w_t[:, j] @ p_t / n_t, 0
                for _ in range(5):
                    u_s = u_t + _shrink(m_s - u_t, share / (2 * n_s))
                    u_t = u_s + _shrink(m_t - u_s, share / (2 * n_t))
            total = total + w_s[:, j] @ (u_s - p_s).square().sum(1) + w_t[:, j] @ (u_t - p_t).square().sum(1)
    return total / classes


def _shrink(values, threshold):
    return values.sign() * (values.abs() - threshold).clamp(min=0)


def caligen_one_head_at_a_time(data, soft, epochs, device):
    """Each ρ's cross-validated error, and then the final head."""
    features, labels, soft = data.features.to(device), data.labels.to(device), soft.to(device)

    def train(rho, train_rows, valid_rows):
        layers = []
        for inputs, outputs in pairwise([data.features.shape[1], 512, 128, data.num_classes]):
            layers += [nn.ReLU(), nn.Dropout(), nn.Linear(inputs, outputs)]
            nn.init.xavier_uniform_(layers[-1].weight)
        head = nn.Sequential(*layers[1:]).to(device)
        decayed = {"params": [head[1].weight, head[4].weight], "weight_decay": 0.02}
        others = {"params": [head[1].bias, head[4].bias, *head[7].parameters()]}
        optimiser = torch.optim.Adam([decayed, others], 1e-4, eps=1e-7)
        targets = (1 - rho) * one_hot(labels, data.num_classes) + rho * soft
        for _ in range(epochs):
            head.train()
            for rows in train_rows[torch.randperm(len(train_rows))].split(64):
                optimiser.zero_grad()
                cross_entropy(head(features[rows]), targets[rows]).backward()
                optimiser.step()
            with torch.no_grad():
                error = (head.eval()(features[valid_rows]).argmax(1) != labels[valid_rows]).float().mean()
        return error

    rows = torch.arange(len(data), device=device)
    errors = [[train(rho / 10, rows[rows % 3 != f], rows[rows % 3 == f]) for f in range(3)] for rho in range(2, 9)]
    train(0.5, rows[rows % 5 != 0], rows[rows % 5 == 0])
    return torch.tensor(errors).mean().item()


def image_folder_loop(folder, size, epochs, batch, workers, device):
    """Train ResNet-18, checking it on the images after each epoch, then extract the features."""
    steps = [transforms.Resize((size, size)), transforms.ToTensor(), transforms.Normalize(0.45, 0.225)]
    images = datasets.ImageFolder(folder, transforms.Compose(steps))
    model = timm.create_model("resnet18", num_classes=len(images.classes)).to(device)
    optimiser = torch.optim.Adam(model.parameters())
    held_out = torch.utils.data.Subset(images, range(32))
    loader = DataLoader(images, batch, True, num_workers=workers, persistent_workers=bool(workers))
    for _ in range(epochs):
        model.train()
        for x, y in loader:
            optimiser.zero_grad()
            cross_entropy(model(x.to(device)), y.to(device)).backward()
            optimiser.step()
        with torch.no_grad():
            model.eval()(next(iter(DataLoader(held_out, 32)))[0].to(device))
    with torch.no_grad():
        batches = DataLoader(images, batch, num_workers=workers)
        return torch.cat(
            [model.forward_head(model.forward_features(x.to(device)), pre_logits=True) for x, _ in batches]
        )
