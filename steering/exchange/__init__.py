"""Vectors in other tools' formats. Each holds one vector, with layer N as the tensor `direction.N`."""
