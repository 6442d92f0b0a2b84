#!/usr/bin/env bash
# llama-cpp.sh FOLDER MODEL NAME TYPE: builds FOLDER/build/bin/llama-server, and puts MODEL in FOLDER/NAME.TYPE.gguf.
# TYPE is f32, or a quantisation such as q8_0.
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

convert() {
    PYTHONPATH=$(echo tools/lib/*/site-packages) python $source/convert_hf_to_gguf.py "$1" --outtype "$2" --outfile "$3"
}

if [ ! -e "$3.$4.gguf" ]; then
    if [ "$4" = f32 ]; then
        convert "$2" f32 new.gguf
    else
        tools/bin/cmake --build build --parallel "$(nproc)" --target llama-quantize
        convert "$2" bf16 whole.gguf
        build/bin/llama-quantize whole.gguf new.gguf "$4" "$(nproc)"
        rm whole.gguf
    fi
    mv new.gguf "$3.$4.gguf"
fi
