#include "tools/drill/replay/replica.h"

#include <algorithm>
#include <atomic>

#include "api/resource/keys.h"
#include "controllers/plane/planner.h"
#include "controllers/plane/wiring.h"
#include "store/builder.h"
#include "store/faults/fault_files.h"
#include "tools/drill/replay/values.h"
#include "tools/drill/report/text.h"

namespace keelson::drill {

// Planners read the time of the revision that they plan for.
class RecordedClock final : public Clock {
 public:
  explicit RecordedClock(Time time) : now_(time) {}
  [[nodiscard]] Time now() const override { return now_; }
  [[nodiscard]] std::chrono::microseconds elapsed() const override { return real_->elapsed(); }
  void set(Time time) { now_ = time; }

 private:
  std::atomic<Time> now_;
  const std::shared_ptr<Clock> real_ = system_clock();
};

namespace {

// Enough for the planners' watches never to list again, and little beside any history.
constexpr int64_t replica_revisions = 50'000;

Result<> build_replica(const Image& start, const Path& directory, const Files& files) {
  KEELSON_LET(
      builder,
      build_store({.path = store_path(directory), .above = start.info().highest, .files = files}));
  KEELSON_TRY(start.scan([&](Entry entry) {
    entry.lease = {};
    return builder->add(entry);
  }));
  KEELSON_TRY(builder->finish());
  return {};
}

tl::unexpected<Error> replay_mismatch(Revision revision, const std::string& key,
                                      std::string_view how) {
  return fail(Code::corrupt,
              "the replayed state differs from the recorded one at revision {}: {} {}", revision,
              as_line(key), how);
}

Result<> check_follows(const Event& event, const std::optional<Entry>& before) {
  const Entry& entry = event.entry;
  if (event.type == Event::Type::erase) {
    if (before) return {};
    return replay_mismatch(entry.mod_revision, entry.key, "is deleted, but did not exist");
  }
  const int64_t version = before ? before->version + 1 : 1;
  if (version == entry.version) return {};
  return replay_mismatch(
      entry.mod_revision, entry.key,
      fmt::format("is recorded at version {}, and replays to version {}", entry.version, version));
}

Result<std::vector<std::string>> machine_controllers_of(const PlaneOptions& options) {
  const auto leadership = leader::sole_leadership(*options.clock);
  plane::Wiring wiring(options, *leadership);
  KEELSON_TRY(plane::wire_all(wiring));
  return wiring.machine_controllers;
}

// True if only the status or the bookkeeping of an object has changed.
bool is_mere_report(const ReplayedChange& change) {
  const auto desire_of = [](const nlohmann::json& object) {
    return std::pair(resource::member(object, "metadata", "generation"),
                     resource::is_being_deleted(object));
  };
  return !desire_of(change.before).first.is_null() &&
         desire_of(change.before) == desire_of(change.after);
}

void propose_change(const nlohmann::json& before, const nlohmann::json& after,
                    controllers::Proposal& proposal) {
  const auto text = [&](auto... names) {
    return std::string(resource::text_of(resource::member(before, names...)));
  };
  if (!after.is_null()) {
    proposal.objects.push_back(after);
  } else if (!before.is_null()) {
    proposal.deletions.push_back({text("apiVersion"), text("kind"), text("metadata", "namespace"),
                                  text("metadata", "name")});
  }
}

}  // namespace

Result<std::unique_ptr<Replica>> Replica::open(const Image& start, const ReplayOptions& options) {
  const Path directory = options.scratch / "data";
  KEELSON_TRY(Files().make_directories(directory));
  // No fault is injected. This file system makes no real syncs, which a scratch store can do
  // without.
  const Files files = make_fault_files(directory, 0)->files();
  KEELSON_TRY(build_replica(start, directory, files));
  KEELSON_LET(store, open_store({.directory = directory,
                                 .retention = {.revisions = replica_revisions},
                                 .files = files}));
  auto replica = std::make_unique<Replica>();
  replica->clock_ = std::make_shared<RecordedClock>(start.info().time.value_or(Time{}));
  replica->store_ = std::move(store);
  KEELSON_TRY(replica->start_planners(options));
  return replica;
}

Result<> Replica::start_planners(const ReplayOptions& options) {
  PlaneOptions machine = options.plane;
  machine.data_dir = store_->options().directory;
  KEELSON_LET(local, machine_controllers_of(machine));
  machine_controllers_ = std::move(local);
  KEELSON_LET(planner, make_planner(std::move(machine), {.clock = clock_}));
  hub_ = make_watch_hub(*store_);
  kv_ = make_embedded_kv(*store_, *hub_);

  // A registry makes this namespace if it is missing, and only the history may do that.
  const std::string first_namespace =
      resource::keys::of({resource::types::namespaces(), "", "default"});
  KEELSON_LET(recorded, store_->get(first_namespace));
  KEELSON_LET(registry,
              resource::Registry::open(*kv_, {.builtin_definitions = planner->definitions()}));
  if (!recorded) KEELSON_TRY(store_->commit(Txn{}.erase(first_namespace)));
  registry_ = std::move(registry);
  client_ = registry_->client();
  if (!options.plans) return {};
  planner_ = std::move(planner);
  return planner_->start(*client_);
}

Result<std::vector<std::string>> Replica::kinds() const {
  KEELSON_LET(served, client_->discover());
  std::vector<std::string> words;
  words.reserve(served.size());
  for (const resource::KindInfo& kind : served) {
    words.push_back(kind_word(kind.type.group, kind.type.plural));
  }
  return words;
}

Result<ReplayedRevision> Replica::apply(const archive::Record& record) {
  ReplayedRevision replayed{record.revision, record.time};
  controllers::Proposal proposal;
  Txn txn;
  for (const Event& event : record.events) {
    const Entry& entry = event.entry;
    KEELSON_LET(before, store_->get(entry.key));
    KEELSON_TRY(check_follows(event, before));
    const bool is_put = event.type == Event::Type::put;
    nlohmann::json old_object = before ? stored_object(*before) : nlohmann::json();
    nlohmann::json new_object = is_put ? stored_object(entry) : nlohmann::json();
    if (planner_) propose_change(old_object, new_object, proposal);

    ReplayedChange& change = replayed.changes.emplace_back();
    change.action = !is_put ? "delete" : before ? "update" : "create";
    change.key = entry.key;
    if (before) change.before = public_value(entry.key, before->value, std::move(old_object));
    if (is_put) change.after = public_value(entry.key, entry.value, std::move(new_object));
    txn.success.push_back(is_put ? Op(Put{entry.key, entry.value}) : Op(Erase{{entry.key}}));
  }
  clock_->set(record.time);
  replayed.steps = plan(proposal);
  // A report comes from the real machine. The empty one here would only contradict it.
  if (std::ranges::all_of(replayed.changes, is_mere_report)) {
    std::erase_if(replayed.steps, [this](const controllers::PlannedStep& step) {
      return std::ranges::count(machine_controllers_, step.controller) > 0;
    });
  }
  KEELSON_TRY(store_->commit(std::move(txn)));
  return replayed;
}

// A revision that cannot be planned for is part of the story, and no reason to stop.
std::vector<controllers::PlannedStep> Replica::plan(const controllers::Proposal& proposal) {
  if (proposal.objects.empty() && proposal.deletions.empty()) return {};
  Result<controllers::Preview> preview = planner_->preview(proposal);
  if (preview) return std::move(preview->steps);
  return {{.description = "Work out the steps", .blocked = preview.error().message}};
}

Result<int64_t> Replica::compare(const Image& recorded) const {
  const Revision revision = recorded.info().revision;
  int64_t keys = 0;
  KEELSON_TRY(recorded.scan([&](const Entry& entry) -> Result<> {
    ++keys;
    KEELSON_LET(found, store_->get(entry.key));
    if (!found) return replay_mismatch(revision, entry.key, "is missing");
    if (found->value == entry.value && found->version == entry.version) return {};
    return replay_mismatch(revision, entry.key, "has another value or version");
  }));
  const int64_t replayed = store_->status().keys;
  if (replayed == keys) return keys;
  return replay_mismatch(revision, "the store",
                         fmt::format("has {} keys, and the record {}", replayed, keys));
}

}  // namespace keelson::drill
