"""The scripts that measure accuracy, or a job at its full size."""

from benchmarks.harness.case import script

accuracy = script("accuracy")
laws = script("laws")
million_runs = script("million_runs")
analysis_gradients = script("analysis_gradients")
fragility_sampler = script("fragility_sampler")
fragility_coverage = script("fragility_coverage")
fragility_laquila = script("fragility_laquila")
ffe_agreement = script("ffe_agreement")
ffe_gradients = script("ffe_gradients")
ffe_convergence = script("ffe_convergence")
ffe_fitting = script("ffe_fitting")
mlper_pipeline = script("mlper_pipeline")
mlper_full_size = script("mlper_full_size")
prediction_accuracy = script("prediction_accuracy")
prediction_hotel = script("prediction_hotel")
kernel_limits = script("kernel_limits")
accelerator = script("accelerator")
