// api/cel/piece.h: text as RE2 takes it. In newer releases that is Abseil's view, which Debian
// builds as a type of its own.
#pragma once
#include <re2/re2.h>

#include <string_view>

namespace keelson::cel {

[[nodiscard]] inline re2::StringPiece piece(std::string_view text) {
  return {text.data(), text.size()};
}

}  // namespace keelson::cel
