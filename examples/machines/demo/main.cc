// Declares a Fleet, shrinks it and deletes it, against a provider that fails one call in three.
#include <thread>

#include "controllers/plane/control_plane.h"
#include "controllers/runtime/typed_client.h"
#include "examples/machines/fleet.h"

namespace {

using keelson::Result;
using machines::Fleet;
using Fleets = keelson::controllers::TypedClient<Fleet>;

// Waits until the Fleet is ready or gone, and prints what the provider then holds.
Result<> settle(const Fleets& fleets, const machines::Provider& provider, std::string_view title) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    KEELSON_LET(fleet, fleets.get("web"));
    if (!fleet || (fleet->is("Ready") && !fleet->deleting())) break;
  }
  const machines::Inventory inventory = provider.truth();
  fmt::print("{}: {} machines, {} records\n", title, inventory.machines.size(),
             inventory.records.size());
  return {};
}

Result<> demonstrate(const keelson::Path& data_dir) {
  machines::Provider provider(0.2, std::random_device()());
  KEELSON_LET(plane,
              keelson::ControlPlane::open({.data_dir = data_dir,
                                           .processes = false,
                                           .controllers = {make_fleet_controller(provider)}}));
  const Fleets fleets(plane->client());
  KEELSON_TRY(fleets.create(keelson::controllers::Resource<Fleet>("web", {.host = "web.example"})));
  KEELSON_TRY(settle(fleets, provider, "declared"));
  KEELSON_TRY(fleets.update("web", [](auto& fleet) { fleet.spec.machines = 1; }));
  KEELSON_TRY(settle(fleets, provider, "shrunk"));
  KEELSON_TRY(fleets.remove("web"));
  return settle(fleets, provider, "deleted");
}

}  // namespace

int main(int count, char** words) {
  if (count != 2) {
    fmt::print(stderr, "usage: machines_demo DATA_DIR\n");
    return 2;
  }
  const Result<> done = demonstrate(words[1]);
  if (!done) fmt::print(stderr, "{}\n", done.error().message);
  return done ? 0 : 1;
}
