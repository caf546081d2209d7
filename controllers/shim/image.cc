#include "controllers/shim/image.h"

#include "controllers/shim/image_path.h"

asm(".pushsection .rodata\n"
    "/* " KEELSON_SHIM_DIGEST
    " */\n"
    "keelson_shim_begin:\n"
    ".incbin \"" KEELSON_SHIM_PATH
    "\"\n"
    "keelson_shim_end:\n"
    ".popsection\n");

extern "C" __attribute__((visibility("hidden"))) const char keelson_shim_begin[];
extern "C" __attribute__((visibility("hidden"))) const char keelson_shim_end[];

namespace keelson::shim {

std::string_view executable_image() { return {keelson_shim_begin, keelson_shim_end}; }

}  // namespace keelson::shim
