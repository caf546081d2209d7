#include "store/types.h"

#include <fmt/format.h>

// A Revision's formatter calls this, which fmt/core.h only declares.
template fmt::appender fmt::formatter<long long>::format(const long long&,
                                                         fmt::format_context&) const;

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
