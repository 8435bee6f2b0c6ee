"""Runs the named sections, or all of them."""

import sys
import tempfile
from pathlib import Path

from benchmarks import features, kernel_count, noise_agreement, orchestration, prediction, step, training

SECTIONS = {
    "m2df": training.measure_m2df,
    "step": step.profile_step,
    "kernels": kernel_count.count_step_kernels,
    "predict": prediction.measure_prediction,
    "noise": features.measure_noise,
    "agreement": noise_agreement.measure_agreement,
    "extractors": features.measure_extractors,
    "cells": orchestration.measure_cell_overhead,
    "plan": orchestration.measure_planning,
    "data": orchestration.measure_data_scaling,
    "scale": orchestration.measure_sweep_scaling,
    "models": training.measure_models,
}

for name in sys.argv[1:] or SECTIONS:
    print(f"\n== {name}", flush=True)
    with tempfile.TemporaryDirectory() as temp_directory:
        SECTIONS[name](Path(temp_directory))
