"""Print the rows a second that Opacus trains with its defaults, on one thread: opacus_training.py logistic|mlp"""

import sys
import time
import warnings

import torch
from opacus import PrivacyEngine
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

ROWS, FEATURES = 50_000, 30

warnings.simplefilter("ignore")
torch.set_num_threads(1)
if sys.argv[1] == "logistic":
    network = nn.Linear(FEATURES, 1)
else:
    network = nn.Sequential(nn.Linear(FEATURES, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1))
data = TensorDataset(torch.randn(ROWS, FEATURES), (torch.rand(ROWS, 1) < 0.01).float())
network, optimizer, loader = PrivacyEngine().make_private(
    module=network,
    optimizer=torch.optim.SGD(network.parameters(), lr=0.1),
    data_loader=DataLoader(data, batch_size=256),
    noise_multiplier=1.0,
    max_grad_norm=1.0,
)
rates = []
for _ in range(3):
    started, rows = time.perf_counter(), 0
    for values, labels in loader:
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(network(values), labels).backward()
        optimizer.step()
        rows += len(values)
    rates.append(rows / (time.perf_counter() - started))
print(max(rates))
