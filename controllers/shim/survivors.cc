#include "controllers/shim/survivors.h"

#include <algorithm>

namespace keelson::shim {

std::vector<Identity> find_survivors(std::int64_t mark, const std::optional<State>& last) {
  std::vector<Identity> survivors = marked_processes(mark);
  if (!last || last->phase == Phase::finished || last->boot_id != boot_id()) return survivors;
  const bool moved_or_copied = last->mark != mark;
  if (moved_or_copied && is_alive(last->shim)) return survivors;
  if (!is_alive(last->main)) return survivors;

  for (const Identity& process : with_descendants({last->main})) {
    if (is_alive(process) && std::ranges::find(survivors, process) == survivors.end()) {
      survivors.push_back(process);
    }
  }
  return survivors;
}

}  // namespace keelson::shim
