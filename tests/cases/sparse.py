"""Sparse tensors that a program makes and uses up."""

import torch
from torch import randint, randn

from cases._flat import case

aten = torch.ops.aten


def graph(nodes, edges):
    return randn(nodes, 3), randint(nodes, (2, edges)), randn(edges)


def products(x, edges, weights):
    matrix = torch.sparse_coo_tensor(edges, weights, (6, 6))
    return torch.sparse.mm(matrix, x), matrix.coalesce().t() @ x, matrix.to_dense()


def transposed(x, edges, weights):
    matrix = torch.sparse_coo_tensor(edges, weights, (6, 6))
    return torch.sparse.mm(matrix.transpose(0, 1), x)


def scaled_sum(x, edges, weights):
    matrix = torch.sparse_coo_tensor(edges, weights, (6, 6))
    return torch.sparse.addmm(x, matrix + matrix, x, beta=2)


def there_and_back(x):
    return aten.to_sparse(x.relu()).to_dense()


CASES = {
    "products": lambda: case(products, graph(6, 9), graph(6, 50)),
    "products_decomposed": lambda: case(products, graph(6, 9), decompose=True),
    "there_and_back": lambda: case(there_and_back, randn(3, 4)),
    "there_and_back_decomposed": lambda: case(there_and_back, randn(3, 4), decompose=True),
    "transposed": lambda: case(transposed, graph(6, 9), graph(6, 50)),
    "scaled_sum": lambda: case(scaled_sum, graph(6, 9), decompose=True),
}
