// What the store's drills need beyond YAML: the stories of `crash-every-step`, and a program that
// does nothing.
#include <absl/strings/str_join.h>
#include <unistd.h>

#include "controllers/testkit/testbed.h"
#include "store/backup/backup.h"
#include "store/backup/restore.h"
#include "store/faults/fault_files.h"
#include "tools/drill/engine/registry.h"

namespace keelson::drill {
namespace {

using controllers::Mishap;
namespace types = resource::types;

// A ConfigMap, its child and its grandchild.
Result<> make_family(resource::Client& client, const std::string& ns, const std::string& name) {
  Json owners = Json::array();
  for (const char* generation : {"", "-child", "-grandchild"}) {
    const Json metadata = {
        {"namespace", ns}, {"name", name + generation}, {"ownerReferences", owners}};
    KEELSON_LET(made, client.create(types::config_maps(), {{"metadata", metadata}}));
    owners = Json::array({{{"apiVersion", "v1"},
                           {"kind", "ConfigMap"},
                           {"name", resource::name_of(made)},
                           {"uid", resource::uid_of(made)},
                           {"blockOwnerDeletion", true}}});
  }
  return {};
}

// Deletes a family in each of the three ways, and a Namespace with a family in it.
Result<std::string> deletion_story(Mishap* mishap) {
  using resource::Propagation;
  KEELSON_LET(bed, controllers::Testbed::open({.mishap = mishap}));
  resource::Client& client = bed->client();
  KEELSON_TRY(client.create(types::namespaces(), {{"metadata", {{"name", "team"}}}}));
  KEELSON_TRY(make_family(client, "team", "inside"));
  const std::map<std::string, Propagation> ways = {{"background", Propagation::background},
                                                   {"foreground", Propagation::foreground},
                                                   {"orphan", Propagation::orphan}};
  for (const auto& [name, way] : ways) {
    KEELSON_TRY(make_family(client, "default", name));
    KEELSON_TRY(client.remove({types::config_maps(), "default", name}, way));
  }
  KEELSON_TRY(client.remove({types::namespaces(), "", "team"}));
  KEELSON_TRY(bed->run_to_rest());

  Words left;
  for (const resource::Type& type : {types::namespaces(), types::config_maps()}) {
    KEELSON_LET(list, client.list(type));
    for (const Json& object : list.items) left.emplace_back(resource::name_of(object));
  }
  std::string end = absl::StrJoin(left, ", ");
  if (end == "default, orphan-child, orphan-grandchild") return end;
  return fail(Code::failed_precondition, "what is left is: {}", end);
}

StoreOptions small_store(const Path& directory) {
  return {.directory = directory, .write_buffer_bytes = size_t{1} << 20, .reserve_bytes = 0};
}

// Leaves a backup in which both keys are "old", and a store in which they are "new".
Result<> make_backup_and_store(const Path& directory, const Path& backup) {
  KEELSON_LET(store, open_store(small_store(directory)));
  KEELSON_TRY(store->commit(Txn{}.put("a", "old").put("b", "old")));
  KEELSON_LET(image, image_of(*store));
  KEELSON_TRY(save_image(Files(), backup, *image));
  KEELSON_TRY(store->commit(Txn{}.put("a", "new").put("b", "new")));
  return {};
}

Result<std::string> values_in(const Path& directory) {
  StoreOptions options = small_store(directory);
  options.create_if_missing = false;
  KEELSON_LET(store, open_store(options));
  KEELSON_LET(found, store->range({KeyRange::all()}));
  return absl::StrJoin(found.entries, " ",
                       [](std::string* out, const Entry& entry) { *out += entry.value; });
}

// Here the moments are the changes that a restore makes to files, and a crash is a power cut.
Result<std::string> restore_story(Mishap* mishap) {
  const Path root = std::filesystem::temp_directory_path() / "restore";
  const Path directory = root / "data";
  const Path backup = root / "backup.db";
  KEELSON_TRY(Files().remove_all(root));
  KEELSON_TRY(make_backup_and_store(directory, backup));

  const int moment = mishap == nullptr ? 0 : mishap->moment;
  const std::shared_ptr<FaultFiles> disk = make_fault_files(directory, moment);
  if (mishap != nullptr) disk->cut_power_after(moment);
  const auto restored = restore([&] { return open_snapshot(backup); },
                                {.directory = directory, .replace = true, .files = disk->files()});
  if (disk->has_power()) {
    KEELSON_TRY(restored);
  } else if (mishap != nullptr) {
    mishap->struck = fmt::format("after {} changes to files", moment);
  }
  KEELSON_TRY(disk->restore_power());
  KEELSON_LET(values, values_in(directory));
  if (values == "old old" || (values == "new new" && !restored)) return "one whole store";
  return fail(Code::corrupt, "the restore {}, and the store holds \"{}\"",
              restored ? "succeeded" : "failed", values);
}

}  // namespace

void add_store(Registry& registry) {
  registry.workloads["idle"] = [](const Words& /*labels*/) -> Result<int> {
    while (true) ::pause();
  };
  registry.stories["deletion"] = deletion_story;
  registry.stories["restore"] = restore_story;
}

}  // namespace keelson::drill
