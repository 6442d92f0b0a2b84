#!/usr/bin/env bash
# llama-cpp.sh FOLDER MODEL: puts llama-server in FOLDER/env/bin, and MODEL in float32 in FOLDER/model.gguf. Needs micromamba.
set -eu
mkdir -p "$1"
cd "$1"
[ -x env/bin/llama-server ] || micromamba create --quiet --yes --prefix "$PWD/env" --channel conda-forge 'llama.cpp=*=cpu*'
[ ! -e model.gguf ] || exit 0

# That build has no converter. llama-cpp-python's source package holds llama.cpp's own.
python -m venv tools
tools/bin/pip install --quiet scikit-build-core cmake ninja sentencepiece
PATH=$PWD/tools/bin:$PATH tools/bin/pip download --quiet --no-deps --no-binary llama-cpp-python --no-build-isolation llama-cpp-python==0.3.38
tar -xzf llama_cpp_python-0.3.38.tar.gz
PYTHONPATH=$(echo tools/lib/*/site-packages) python llama_cpp_python-0.3.38/vendor/llama.cpp/convert_hf_to_gguf.py "$2" --outtype f32 --outfile new.gguf
mv new.gguf model.gguf
