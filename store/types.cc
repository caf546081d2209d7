#include "store/types.h"

namespace keelson {

KeyRange KeyRange::prefix(std::string_view prefix) {
  const std::string zero(1, '\0');
  if (prefix.empty()) return {zero, zero};
  const size_t last = prefix.find_last_not_of('\xff');
  if (last == std::string_view::npos) return {std::string(prefix), zero};
  std::string end(prefix.substr(0, last + 1));
  ++end.back();
  return {std::string(prefix), std::move(end)};
}

}  // namespace keelson
