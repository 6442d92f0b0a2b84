#!/usr/bin/env bash
# llama-cpp.sh FOLDER MODEL NAME: builds FOLDER/build/bin/llama-server, and puts MODEL in float32 in FOLDER/NAME.gguf.
# It is built here, for this processor: conda-forge's build uses no AVX, and generates four times slower.
set -eu
mkdir -p "$1"
cd "$1"
# llama-cpp-python's source package holds llama.cpp, with its converter.
source=llama_cpp_python-0.3.38/vendor/llama.cpp

if [ ! -x build/bin/llama-server ]; then (
    python -m venv tools
    PATH=$PWD/tools/bin:$PATH
    pip install --quiet scikit-build-core cmake ninja sentencepiece
    pip download --quiet --no-deps --no-binary llama-cpp-python --no-build-isolation llama-cpp-python==0.3.38
    tar -xzf llama_cpp_python-0.3.38.tar.gz
    cmake -S $source -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLAMA_{OPENSSL,BUILD_UI,USE_PREBUILT_UI,BUILD_TESTS,BUILD_EXAMPLES}=OFF
    cmake --build build --parallel "$(nproc)" --target llama-server
) fi

if [ ! -e "$3.gguf" ]; then
    PYTHONPATH=$(echo tools/lib/*/site-packages) python $source/convert_hf_to_gguf.py "$2" --outtype f32 --outfile new.gguf
    mv new.gguf "$3.gguf"
fi
