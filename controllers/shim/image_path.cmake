# Writes the header `output`, which names the file `shim` and changes whenever that file does.
file(SHA256 ${shim} digest)
file(WRITE ${output} "#define KEELSON_SHIM_PATH \"${shim}\"\n#define KEELSON_SHIM_DIGEST \"${digest}\"\n")
