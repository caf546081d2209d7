#include "controllers/volume/keeper/keeper.h"

#include <algorithm>

#include "controllers/process/machine.h"
#include "controllers/process/volume_use.h"
#include "controllers/volume/shelf.h"

namespace keelson::volume {
namespace {

using controllers::Context;

constexpr const char* user_index = "volume";
constexpr size_t max_listed_directories = 20;
// Nothing announces that a stray process has ended, or that a disk has been mounted.
constexpr std::chrono::seconds stop_poll(1);
constexpr std::chrono::seconds disk_poll(10);

struct Inventory {
  std::optional<Record> record;
  bool present = false;
  // Measured only if it matters.
  std::string user;  // A Process that names the Volume, or still runs on it.
};

struct Chore {
  enum class Kind { begin, adopt, answer, erase, release };
  Kind kind = Kind::begin;
  VolumeObject volume;
  int64_t serial = 0;  // Of the record, as it was measured.
};

bool replaces_data(const Request& request, const Record& record) {
  return request.phase != record.phase &&
         (request.phase == Phase::fresh || request.phase == Phase::erased);
}

bool is_allowed(const Request& request, const Record& record) {
  if (request.phase == record.phase) return true;
  if (request.phase == Phase::erased) return record.phase == Phase::removed && record.drained;
  return is_retired(record.phase) == (request.phase == Phase::fresh);
}

bool is_due(const std::optional<Request>& request, const Record& record) {
  return request && request->data_id == record.data_id && request->after == record.serial;
}

class Keeper final : public controllers::Controller<Volume, Inventory, Chore> {
 public:
  explicit Keeper(KeeperOptions options)
      : Controller("volume"), options_(std::move(options)), shelf_(options_.data_dir) {}

  void setup(controllers::Setup& setup) override {
    setup.finalizer = volume_finalizer;
    setup.subject().selection.fields = "spec.node=" + options_.node;
    setup.workers = 4;  // Erasing a large directory must not hold up the others.
    setup.max_backoff = disk_poll;
    setup.reads<process::Process>().indexes[user_index] = [](const controllers::Object& process) {
      const controllers::Json& name = resource::member(process.content, "spec", "volume");
      if (!name.is_string()) return std::vector<std::string>();
      return std::vector{Key{process.metadata.ns, name.get<std::string>()}.text()};
    };
  }

  Result<Inventory> measure(const VolumeObject& volume, Context& context) override {
    KEELSON_LET(record, shelf_.read(volume.metadata.key()));
    Inventory found{.record = std::move(record)};
    if (found.record) {
      KEELSON_LET(present, is_present(found.record->path));
      found.present = present;
    }
    const std::optional<Request>& request = volume.spec.request;
    if (volume.deleting() || (found.record && is_due(request, *found.record) &&
                              replaces_data(request.value(), *found.record))) {
      KEELSON_LET(user, find_user(volume, found.record, context));
      found.user = std::move(user);
    }
    return found;
  }

  void plan(const VolumeObject& volume, const Inventory& found, Plan& plan) const override {
    const std::optional<Record>& record = found.record;
    const auto act = [&](std::string description, Chore::Kind kind) -> controllers::Step& {
      return plan.act(std::move(description), {kind, volume, record ? record->serial : 0});
    };
    const bool had_data = !volume.status.data_id.empty();
    const bool is_ours = record && record->uid == volume.metadata.uid;
    if (!found.user.empty()) plan.again_after(stop_poll);

    if (record && record->phase == Phase::erased && found.present) {
      act("Erase " + record->path, Chore::Kind::erase).destructive().event("Erased");
    } else if (volume.deleting() && record &&
               (!is_ours || (had_data && volume.status.data_id != record->data_id))) {
      // A restore has brought back the deletion of earlier data, which says nothing about this.
      plan.release();
    } else if (volume.deleting() && found.user.empty()) {
      if (record && !record->released) {
        act(found.present ? "Keep the data in " + record->path : "Record that the Volume is gone",
            Chore::Kind::release);
      }
      plan.release();
    } else if (!record && had_data && !is_retired(volume.status.phase)) {
      report_missing(volume.status.path, plan);
    } else if (!record || (record->released && !is_ours && !had_data)) {
      act("Make its directory", Chore::Kind::begin);
    } else if (!is_ours || record->released || record->labels != volume.metadata.labels) {
      act("Take over " + record->path, Chore::Kind::adopt);
    } else {
      report(volume, found, plan);
      if (!is_due(volume.spec.request, *record)) return;
      const Request& request = volume.spec.request.value();
      if (replaces_data(request, *record) && !found.user.empty()) return;
      controllers::Step& step = act(
          fmt::format("Record the phase {} (change {})", name_of(request.phase), record->serial),
          Chore::Kind::answer);
      if (!is_allowed(request, *record)) {
        step.blocked("RequestRefused", fmt::format("data that is {} cannot become {}",
                                                   name_of(record->phase), name_of(request.phase)));
      }
    }
  }

  Result<> actuate(const Chore& chore, Context& context) override {
    const Key key = chore.volume.metadata.key();
    if (chore.kind == Chore::Kind::erase) {
      KEELSON_LET(record, shelf_.read(key));
      return record && record->phase == Phase::erased ? erase_tree(record->path) : Result<>();
    }
    return shelf_.change(key, [&](Record& record) -> Result<> {
      if (chore.kind == Chore::Kind::release) {
        // A start takes this lock too, so none comes between this look and the release.
        KEELSON_LET(user, find_user(chore.volume, record, context));
        if (!user.empty()) return fail(Code::conflict, "Process {} has begun to use it", user);
      }
      return record.serial == chore.serial ? carry_out(chore, record) : Result<>();
    });
  }

  Result<std::vector<controllers::Tagged<Chore>>> survey(Context& /*context*/) override {
    std::vector<controllers::Tagged<Chore>> tagged;
    KEELSON_LET(keys, shelf_.keys());
    for (const Key& key : keys) {
      // A record that cannot be read fails the passes of its own Volume, and no others.
      auto record = shelf_.read(key).value_or(std::nullopt);
      if (!record) continue;
      record->kept.push_back(record->path);
      for (const std::string& path : record->kept) {
        if (!is_present(path).value_or(true)) continue;
        tagged.push_back({record->uid, fmt::format("the data of Volume {} in {}", key.text(), path),
                          std::nullopt});
      }
    }
    return tagged;
  }

 private:
  // An object could start on the data at any time, and a stray's run has no object.
  Result<std::string> find_user(const VolumeObject& volume, const std::optional<Record>& record,
                                Context& context) const {
    const Key key = volume.metadata.key();
    KEELSON_LET(named, context.find_objects(&controllers::type_of<process::Process>(), user_index,
                                            key.text(), 1));
    if (!named.empty()) return named.front()->metadata.name;
    if (!record) return std::string();
    for (const std::string& name : record->users) {
      KEELSON_LET(running, options_.is_running({key.ns, name}));
      if (!running) continue;
      // The store's word is enough for a deletion, which keeps the data, and never for an erasure.
      if (!volume.deleting()) return name;
      KEELSON_LET(user, context.get<process::Process>(key.ns, name));
      if (!user || !process::has_left_volume(*user, key.name)) return name;
    }
    return std::string();
  }

  static void report_missing(const std::string& path, Plan& plan) {
    plan.status.missing = true;
    plan.condition(ready_condition, false, "DataMissing",
                   fmt::format("{} or its record is gone. Put it back, or delete the Volume and "
                               "its Process to start afresh",
                               path));
    plan.again_after(disk_poll);
  }

  static void report(const VolumeObject& volume, const Inventory& found, Plan& plan) {
    const Record& record = found.record.value();
    const auto listed = std::min(record.kept.size(), max_listed_directories);
    plan.status = {
        .path = record.path,
        .data_id = record.data_id,
        .phase = record.phase,
        .joined = record.joined,
        .drained = record.drained,
        .serial = record.serial,
        .author = record.author,
        .kept = {record.kept.end() - static_cast<std::ptrdiff_t>(listed), record.kept.end()}};
    if (!found.present && !is_retired(record.phase)) return report_missing(record.path, plan);
    if (found.user.empty()) {
      return plan.condition(ready_condition, true, is_retired(record.phase) ? "Retired" : "OnDisk");
    }
    plan.condition(ready_condition, true, "InUse",
                   fmt::format("it is {} once Process {} has gone",
                               volume.deleting() ? "deleted" : "released", found.user));
  }

  Result<> carry_out(const Chore& chore, Record& record) const {
    const controllers::Metadata& metadata = chore.volume.metadata;
    record.uid = metadata.uid;
    record.labels = metadata.labels;
    record.released = chore.kind == Chore::Kind::release;
    if (chore.kind == Chore::Kind::begin) {
      return shelf_.begin_anew(metadata.key(), chore.volume.spec, record);
    }
    if (chore.kind != Chore::Kind::answer) return {};

    const Request& request = chore.volume.spec.request.value();
    if (request.phase == Phase::fresh && is_retired(record.phase)) {
      return shelf_.begin_anew(metadata.key(), chore.volume.spec, record);
    }
    if (!is_retired(record.phase)) record.drained = request.drained;
    record.phase = request.phase;
    record.joined = record.joined || request.phase == Phase::member;
    record.author = request.author;
    ++record.serial;
    return {};
  }

  const KeeperOptions options_;
  const Shelf shelf_;
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_keeper(const KeeperOptions& options) {
  return std::make_shared<Keeper>(options);
}

controllers::Controllers all_controllers(const Path& data_dir,
                                         const process::Processes& processes) {
  const auto is_running = [machine = processes.machine()](const Key& key) -> Result<bool> {
    KEELSON_LET(seen, machine->observe(key));
    return seen.supervised || seen.survivors > 0;
  };
  const KeeperOptions options{data_dir, processes.node_name(), is_running};
  return {make_keeper(options), make_finder(options)};
}

}  // namespace keelson::volume
