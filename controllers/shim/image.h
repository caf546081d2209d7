// controllers/shim/image.h: the shim's executable, carried inside the library.
#pragma once

#include <string_view>

namespace keelson::shim {

[[nodiscard]] std::string_view executable_image();

}  // namespace keelson::shim
