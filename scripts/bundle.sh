#!/usr/bin/env bash
# Rebuilds the bundled calibrations from the labelled files in $DATA. Run it as `make bundled`.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

bundle() { # name, model, file, credit, then options for the fit
  local name=$1 model=$2 file=$3 credit=$4
  local where=(--calibration "$name" --model "$model" --store "$work/store")
  mkdir -p "calibration_store/bundled_versions/$name"
  howsure fit "$file" "${where[@]}" --learn never --activate always --source "$credit" "${@:5}"
  howsure calibrations export "${where[@]}" >"$work/export.json"
  # Unlike a file from --out, a bundled version must be readable by every user.
  install -m 644 "$work/export.json" "calibration_store/bundled_versions/$name/${model/\//--}.json"
}

boolq="BoolQ's validation split (Clark et al. 2019, CC BY-SA 3.0), labelled by its annotators"
for size in small base large; do
  bundle default "google/flan-t5-$size" "$DATA/boolq.jsonl" "$boolq"
done
head -n 1000 "$DATA/boolq.jsonl" >"$work/boolq.jsonl"
bundle default HuggingFaceTB/SmolLM2-1.7B-Instruct "$work/boolq.jsonl" "$boolq"

mix="BoolQ (Clark et al. 2019), PubMedQA (Jin et al. 2019), SST (Socher et al. 2013) and CUAD \
(Hendrycks et al. 2021), labelled by their annotators and recast as choices"
python -m benchmarks.choice_mix "$work/mix.jsonl"
for size in small base large; do
  bundle default-choice "google/flan-t5-$size" "$work/mix.jsonl" "$mix" --kind choice
done

# These reuse each model's detector. `python -m benchmarks.detector` trains a new one.
for size in small base large; do
  python -m benchmarks.checks bundle --model "google/flan-t5-$size" --cache "$work/passes"
done
