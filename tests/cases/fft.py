"""Complex tensors and Fourier transforms, whose results the operator database cannot hand to ONNX."""

import torch
from torch import fft, randn

from yardstick.suites.programs import case


def on_complex(program, *shapes, dtype=torch.float32, decompose=False):
    """A case that hands `program` a complex tensor of each shape, and returns its complex results as pairs."""

    def on_pairs(pairs):
        return [
            torch.view_as_real(z.resolve_conj()) if z.is_complex() else z for z in program(torch.view_as_complex(pairs))
        ]

    return case(on_pairs, *(randn(*shape, 2, dtype=dtype) for shape in shapes), decompose=decompose)


def arithmetic(z):
    w, x = z[0], z.real
    return z + w, x - z, z + 2, 1 - z, z * w, x * z, z * (2 - 1j), x * 1j, z / w, z / 3, x / z, -z, z.conj(), z == w


def functions(z):
    return (
        z.abs(),
        z.angle(),
        z.exp(),
        z.log(),
        z.sqrt(),
        z.sgn(),
        z.sin(),
        z**2,
        z**-1.5,
        z**z,
        torch.polar(z.real, z.imag),
    )


def products(z):
    return (
        z @ z.mH,
        z.sum(0),
        z.mean(),
        z.cumsum(1),
        torch.einsum("ij,kj->ik", z, z),
        z.norm(dim=1),
        z.where(z.real > 0, 0),
    )


def conversions(z):
    return z.to(torch.complex128), z.real.to(torch.complex64), z.to(torch.bool)


def write_parts(z):
    y = z * 2
    y.imag.mul_(3)
    y.real[0] = 1
    torch.view_as_real(y)[1] += 5
    y.conj()[2].add_(1j)
    y.mH[1].mul_(2j)
    return (y,)


def transforms(z):
    x = z.real
    return (
        fft.fft(z),
        fft.ifft(z, 5, 0, "ortho"),
        fft.fft2(x),
        fft.ifftn(z, (2, 9)),
        fft.rfft(x, norm="forward"),
        fft.rfft2(x),
        fft.ihfft2(x),
        fft.irfft(z),
        fft.irfft2(z, (3, 7)),
        fft.hfft(z, 4),
        fft.fftshift(z),
    )


def spectrograms(z):
    options = {"n_fft": 12, "hop_length": 5, "win_length": 10, "window": torch.hamming_window(10), "normalized": True}
    spectra = torch.stft(z.real, return_complex=True, **options)
    both_sides = torch.stft(z[0], 8, center=False, window=torch.ones(8))
    return spectra, both_sides, torch.istft(spectra * 1j, **options), torch.istft(spectra[0], length=20, **options)


def windows(x):
    return [
        window * x
        for window in (
            torch.hann_window(7),
            torch.hann_window(1),
            torch.hamming_window(7, False, 0.6, 0.3),
            torch.bartlett_window(7, False),
            torch.blackman_window(7),
            torch.kaiser_window(7, True, 5.0),
            fft.fftfreq(7, 0.1),
            fft.rfftfreq(12),
        )
    ]


CASES = {
    "arithmetic": lambda: on_complex(arithmetic, (3, 4), (5, 4)),
    "functions": lambda: on_complex(functions, (3, 4)),
    "products": lambda: on_complex(products, (3, 4)),
    "conversions": lambda: on_complex(conversions, (3,)),
    "write_parts": lambda: on_complex(write_parts, (3, 4)),
    "transforms": lambda: on_complex(transforms, (4, 6)),
    "transforms_open": lambda: on_complex(transforms, (6, 12), (7, 11)),
    "transforms_decomposed": lambda: on_complex(transforms, (4, 6), dtype=torch.float64, decompose=True),
    "long_transform": lambda: on_complex(lambda z: (fft.fft(z),), (600,)),
    "transform_in_two_steps": lambda: on_complex(lambda z: (fft.fft(z), fft.rfft(z.real, 5000)), (8192,)),
    "transform_of_any_length": lambda: on_complex(
        lambda z: (fft.fft(z, dim=0), fft.rfft(z.real.T)), (9, 2), (1, 2), (5003, 2), (64, 2), (3000, 2)
    ),
    "transform_of_prime_length": lambda: on_complex(lambda z: (fft.fft(z),), (1031,)),
    "spectrograms": lambda: on_complex(spectrograms, (2, 40)),
    "windows": lambda: case(windows, randn(7)),
}
