"""Logistic regression in Flower's fastest mode: `start_server`, no privacy, nothing on disk, one step a round.

flower_federation.py server PORT ROUNDS BANKS OUT
flower_federation.py bank PORT FILE LABEL
"""

import socket
import sys
import time

import flwr
import numpy as np


def serve(port, rounds, banks, out):
    class Saving(flwr.server.strategy.FedAvg):
        def aggregate_fit(self, server_round, results, failures):
            parameters, metrics = super().aggregate_fit(server_round, results, failures)
            if server_round == rounds:
                np.save(out, flwr.common.parameters_to_ndarrays(parameters)[0])
            return parameters, metrics

    strategy = Saving(min_fit_clients=banks, min_available_clients=banks, fraction_evaluate=0.0)
    config = flwr.server.ServerConfig(num_rounds=rounds)
    flwr.server.start_server(server_address=f"127.0.0.1:{port}", config=config, strategy=strategy)


def take_part(port, path, label):
    import polars as pl

    table = pl.read_csv(path, infer_schema_length=10_000)
    labels, values = table[label].to_numpy(), table.drop(label).to_numpy().astype(np.float64, copy=False)
    design = np.column_stack([(values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9), np.ones(len(values))])

    class Bank(flwr.client.NumPyClient):
        def get_parameters(self, config):
            return [np.zeros(design.shape[1])]

        def fit(self, parameters, config):
            residuals = labels - 1 / (1 + np.exp(-design @ parameters[0]))
            return [parameters[0] + residuals @ design / len(design)], len(design), {}

    # Flower backs off for a second if the server is not up yet, which would count against it.
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.005)
    flwr.client.start_client(server_address=f"127.0.0.1:{port}", client=Bank().to_client(), insecure=True)


if __name__ == "__main__":
    role, port, *rest = sys.argv[1:]
    if role == "server":
        serve(int(port), int(rest[0]), int(rest[1]), rest[2])
    else:
        take_part(int(port), *rest)
