"""Signal processing: a few passes over one large array."""

import numpy as np

from job import Inputs, Job, normal
from library import Array, Library


def hann(length: int) -> Array:
    return np.hanning(length + 1)[:-1].astype(np.float32)


def welch(quick: bool) -> Job:
    count, length = (1000, 64) if quick else (1 << 24, 1024)

    def spectrum(lib: Library, iq: Array, window: Array) -> Array:
        segments = lib.frame(iq, length, length // 2)
        centred = segments - segments.mean(axis=1, keepdims=True)
        return (abs(lib.xp.fft.fft(centred * window)) ** 2).mean(axis=0)

    def inputs(rng: np.random.Generator) -> Inputs:
        return normal(rng, count, "complex64"), hann(length)

    return Job(f"Welch spectrum of {count} complex64 samples", spectrum, inputs, 1e-4)


def range_doppler(quick: bool) -> Job:
    pulses, samples = (10, 60) if quick else (1000, 12000)

    def power_map(lib: Library, echoes: Array, chirp: Array, window: Array) -> Array:
        fft = lib.xp.fft
        ranges = fft.ifft(fft.fft(echoes) * fft.fft(chirp).conj())
        return abs(fft.fft(ranges * window[:, None], None, 0)) ** 2

    def inputs(rng: np.random.Generator) -> Inputs:
        t = np.arange(samples)
        chirp = np.exp(5j * np.pi * t**2 / samples) * (t < samples // 10)
        return normal(rng, (pulses, samples), "complex64"), chirp.astype("complex64"), hann(pulses)

    return Job(f"Radar range-Doppler map, complex64 {pulses}x{samples}", power_map, inputs, 1e-4)


def mel_spectrogram(quick: bool) -> Job:
    clips, samples = (2, 1000) if quick else (64, 160_000)
    length, step, bands = 400, 160, 80

    def log_mel(lib: Library, audio: Array, window: Array, filters: Array) -> Array:
        power = abs(lib.xp.fft.rfft(lib.frame(audio, length, step) * window)) ** 2
        return lib.xp.log10(power @ filters + 1e-2)

    def inputs(rng: np.random.Generator) -> Inputs:
        mels = np.log1p(np.linspace(0, 8000, length // 2 + 1) / 700)
        filters = 1 - abs(mels[:, None] / mels[-1] * (bands + 1) - np.arange(1, bands + 1))
        return normal(rng, (clips, samples)), hann(length), filters.clip(0).astype(np.float32)

    return Job(f"Mel spectrograms of {clips} clips of {samples} samples", log_mel, inputs, 1e-4)
