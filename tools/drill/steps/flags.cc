#include "tools/drill/steps/flags.h"

#include <algorithm>

namespace keelson::drill {

bool has_flag(const Words& flags, std::string_view name) {
  return std::ranges::any_of(flags, [&](std::string_view flag) {
    const size_t dashes = flag.find_first_not_of('-');
    if (dashes == 0 || dashes == std::string_view::npos) return false;
    flag.remove_prefix(dashes);
    return flag.substr(0, flag.find('=')) == name;
  });
}

Words read_flags(Arguments& arguments, Words reserved) {
  Words flags = arguments.words("flags", Words());
  reserved.insert(reserved.end(), {"data-dir", "archive", "config-file", "wal-dir"});
  for (const std::string& name : reserved) {
    if (!has_flag(flags, name)) continue;
    arguments.refuse("flags", fmt::format("may not have --{}: a drill keeps to its own lab", name));
  }
  return flags;
}

}  // namespace keelson::drill
