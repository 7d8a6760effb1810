"""`python -m tagstream.warm_up` fills the kernel cache."""

from tagstream.warm_up import compile_kernels

compile_kernels()
