#include "controllers/plane/lineage.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "api/recovery/shared_recovery.h"
#include "api/remote/remote_kv.h"
#include "api/resource/keys.h"
#include "controllers/leader/election.h"
#include "controllers/scheduler/anchor_ref.h"
#include "store/inspect.h"
#include "store/recover.h"

namespace keelson::plane {
namespace {

Result<RangeOutcome> read_pulse(Kv& kv, Revision at = {}) {
  return kv.range({.keys = {std::string(leader::pulse_key), {}}, .revision = at});
}

// The namespace `default` is the first object of every control plane, and cannot be deleted.
Range first_object() {
  return {.keys = {resource::keys::of({resource::types::namespaces(), {}, "default"}), {}}};
}

std::string origin_in(const RangeOutcome& first) {
  if (first.entries.empty()) return {};
  const auto object = resource::Json::parse(first.entries[0].value, nullptr, false);
  return std::string(resource::uid_of(object));
}

// A pulse that has been compacted away proves nothing either way.
Result<bool> has_lost_pulse(Kv& kv, Revision pulse) {
  const Result<RangeOutcome> then = read_pulse(kv, pulse);
  if (then) return then->entries.empty() || then->entries[0].mod_revision != pulse;
  if (then.error().code == Code::compacted) return false;
  if (then.error().code == Code::future_revision) return true;
  return fail(then.error());
}

Result<> check_note(Kv& kv, const Path& file) {
  KEELSON_LET(text, Files().read(file));
  const std::pair<std::string, std::string> noted =
      absl::StrSplit(text, absl::ByAnyChar(" \r\n"), absl::SkipEmpty());
  Revision last;
  if (!absl::SimpleAtoi(noted.first, &last.value) || last.value <= 0 || noted.second.empty()) {
    return fail(Code::corrupt, "{} is damaged; if etcd has not been restored, delete it",
                file.string());
  }
  KEELSON_LET(is_lost, has_lost_pulse(kv, last));
  KEELSON_LET(origin, read_origin(kv));
  if (!is_lost && origin == noted.second) return {};
  return fail(Code::failed_precondition,
              "{}. If this is another cluster, check --store. To start afresh on it, delete {}; "
              "the processes on this machine are then stopped",
              is_lost ? remote::going_back_advice(last)
                      : "the etcd cluster does not hold the state that this instance has served",
              file.string());
}

Result<> set_embedded_store_aside(Kv& kv, const Path& data_dir) {
  const Files files;
  const Path store = store_path(data_dir);
  KEELSON_LET(stopped, inspect_store({.path = store, .salvage = true}));
  const Revision last = stopped->acknowledged();
  KEELSON_LET(own, stopped->view().range(first_object()));
  stopped.reset();
  KEELSON_LET(shared, kv.range(first_object()));
  if (origin_in(shared) != origin_in(own) || shared.revision < last) {
    return fail(
        Code::failed_precondition,
        "{} holds an embedded store at revision {}, and etcd has not taken over from it. "
        "With the server stopped, run `keelson backup FILE --data-dir {}`, and restore that "
        "with `etcdutl snapshot restore --bump-revision 1000000000 --mark-compacted`",
        data_dir.string(), last, data_dir.string());
  }
  const Path aside = data_dir / fmt::format("store.replaced-at-{}", last);
  KEELSON_TRY(files.rename(store, aside));
  std::ignore = files.remove_all(store::reserve_path(aside));
  spdlog::info("the state is now in etcd; the embedded store is kept in {}", aside.string());
  return files.sync_directory(data_dir);
}

}  // namespace

Result<> check_shared_lineage(Kv& kv, const Path& data_dir) {
  const Files files;
  const Path file = data_dir / shared_store_file;
  if (files.exists(file)) KEELSON_TRY(check_note(kv, file));
  if (!files.exists(store_path(data_dir))) return {};
  return set_embedded_store_aside(kv, data_dir);
}

Result<std::string> read_origin(Kv& kv) { return kv.range(first_object()).map(origin_in); }

Result<> note_pulse(const Path& data_dir, Revision revision, std::string_view origin) {
  return Files().replace(data_dir / shared_store_file, fmt::format("{} {}\n", revision, origin));
}

// A backup of ours has no pulse, and `--mark-compacted` leaves the last one out of reach. Nothing
// else does, but for a compaction by a stranger while no instance runs, when caution does no harm.
Result<> announce_restore(Kv& kv) {
  KEELSON_LET(now, read_pulse(kv));
  const Revision last = now.entries.empty() ? Revision{} : now.entries[0].mod_revision;
  if (last) {
    const Result<RangeOutcome> then = read_pulse(kv, last);
    if (then) return {};
    if (then.error().code != Code::compacted) return fail(then.error());
  }
  const std::string pulse(leader::pulse_key);
  const std::string seat(resource::keys::leader);
  Txn txn = Txn{}
                .if_unchanged(pulse, last)
                .erase(resource::keys::of(scheduler::anchor_ref()))
                .put(pulse, {});
  Txn depose = Txn{}.put(seat, "restored");
  depose.compares = {{.keys = {seat, {}}, .relation = Compare::Relation::greater}};
  txn.success.emplace_back(std::move(depose));
  KEELSON_LET(outcome, kv.commit(std::move(txn)));
  if (outcome.succeeded && std::get<EraseOutcome>(outcome.ops.at(0)).erased > 0) {
    spdlog::warn("the store has been restored; nothing is placed until every node has reported");
  }
  return {};
}

Result<> check_embedded_lineage(const Path& data_dir) {
  const Files files;
  if (!files.exists(data_dir / shared_store_file) || files.exists(store_path(data_dir))) return {};
  return fail(Code::failed_precondition,
              "the state of {0} is in etcd, so give --store. To move it back, run `keelson restore "
              "FILE --data-dir {0}` first",
              data_dir.string());
}

Result<> leave_shared_store(Kv& embedded, const Path& data_dir) {
  const KeyRange keys = KeyRange::prefix(resource::keys::cluster);
  KEELSON_LET(left, embedded.range({.keys = keys, .count_only = true}));
  if (left.count > 0) KEELSON_TRY(embedded.commit({.success = {Erase{.keys = keys}}}));
  return Files().remove_all(data_dir / shared_store_file);
}

}  // namespace keelson::plane
