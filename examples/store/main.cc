// The store and a watcher, with nothing else: counts its own runs in the directory that it is
// given.
#include <span>

#include "store/store.h"
#include "watch/hub.h"

namespace {

keelson::Result<> count_this_run(const char* directory) {
  KEELSON_LET(store, keelson::open_store({.directory = directory}));
  const auto hub = keelson::make_watch_hub(*store);
  KEELSON_LET(watcher, hub->watch({.keys = {"runs"}}, [] {}));

  KEELSON_LET(found, store->get("runs"));
  const keelson::Entry seen = found.value_or(keelson::Entry{});
  const std::string count = std::to_string(seen.version + 1);
  KEELSON_TRY(
      store->commit(keelson::Txn{}.if_unchanged("runs", seen.mod_revision).put("runs", count)));

  KEELSON_LET(update, watcher->poll());
  for (const auto& batch : update.batches) {
    for (const keelson::Event* event : batch->events) {
      fmt::print("run {} is revision {}\n", event->entry.value, event->entry.mod_revision);
    }
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<size_t>(argc));
  const auto counted = count_this_run(arguments.size() == 2 ? arguments[1] : "");
  if (!counted) fmt::print(stderr, "{}\n", counted.error().message);
  return counted ? 0 : 1;
}
