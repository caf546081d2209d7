// Serves Hosts on ROOT/data/keelson.sock, into ROOT/hosts. SIGUSR1 is the factory reset button.
#include <csignal>

#include "controllers/plane/control_plane.h"
#include "hosts.h"

keelson::Result<> serve(const keelson::Path& root) {
  sigset_t signals{};
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // Before any thread starts.
  const keelson::Files files;
  for (int signal = 0;;) {
    KEELSON_TRY(files.remove_all(root / "discarded"));
    const auto hosts = std::make_shared<appliance::Hosts>(root / "hosts");
    KEELSON_LET(plane,
                keelson::ControlPlane::open(
                    {.data_dir = root / "data", .processes = false, .controllers = {hosts}}));
    fmt::print(stderr, "ready\n");
    if (sigwait(&signals, &signal) != 0 || signal != SIGUSR1) return {};
    // The new store tells every watcher to list again, and its sweep removes the old files.
    plane.reset();
    KEELSON_TRY(files.rename(root / "data", root / "discarded"));
    KEELSON_TRY(files.sync_directory(root));
  }
}

int main(int count, char** words) {
  const auto served =
      count == 2 ? serve(words[1]) : keelson::fail(keelson::Code::invalid_argument, "give ROOT");
  if (!served) fmt::print(stderr, "appliance: {}\n", served.error().message);
  return served ? 0 : 1;
}
