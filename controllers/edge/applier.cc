#include "controllers/edge/applier.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <future>

#include "api/schema/cause.h"
#include "controllers/edge/containers.h"
#include "controllers/placement/fleet.h"
#include "controllers/runtime/work_queue.h"

namespace keelson::edge {
namespace {

namespace types = resource::types;
using placement::ObjectKey;
using placement::Report;
using placement::State;
using resource::member;
using resource::Write;

constexpr controllers::Backoff retry_backoff{std::chrono::milliseconds(250),
                                             std::chrono::seconds(30)};
// Their writes share a sync.
constexpr size_t jobs_at_once = 256;
constexpr const char* copy_manager = "keelson-edge";

const resource::Type& autoscalers() {
  static const resource::Type type{placement::own_group, "v1", "autoscalers"};
  return type;
}

placement::Scope copies_scope() { return {placement::can_travel, /*metadata_only=*/true}; }

bool is_container(const ObjectKey& key) {
  return key.is(types::namespaces()) || key.is(types::definitions());
}

// They have no state of their own to lose, and other objects need them.
bool is_setting(const ObjectKey& key) {
  return key.is(types::config_maps()) || key.is(types::secrets());
}

Report report_of(State state, std::string_view message) {
  return {.state = state, .message = schema::shorten(message, placement::max_message_bytes / 2)};
}

// Viewers read reports, and a refusal may quote what was refused.
Report failure_report(const std::string& key, const Error& error) {
  const bool may_quote = error.code == Code::invalid_object || error.code == Code::invalid_argument;
  const bool hides = may_quote && ObjectKey::parse(key).is(types::secrets());
  return report_of(State::failed, hides ? "the site refuses this Secret" : error.message);
}

// A container of the site's own serves as well as a copy, if it is alike.
Report report_on_local(const ObjectKey& key, const Json& wanted, const Json& live) {
  if (key.is(types::namespaces()) && resource::is_inert(live)) {
    return report_of(State::clash, "the site has an inert namespace of this name");
  }
  if (!key.is(types::namespaces()) &&
      (!key.is(types::definitions()) || member(wanted, "spec") != member(live, "spec"))) {
    return report_of(State::clash, "the site has its own object of this name, which is left alone");
  }
  return {.state = State::applied, .ready = true, .message = "the site's own is used"};
}

Write guarded_removal(const resource::Type& type, const Json& live) {
  Write write = Write::remove(resource::ref_to(type, live));
  write.if_version = resource::resource_version_of(live);
  return write;
}

}  // namespace

Result<std::string> hub_of_copies(resource::Client& client) {
  std::string hub;
  const auto look = [&](const placement::KindPtr& kind, const Json& object, bool) -> Result<> {
    if (auto mark = Mark::on(object, ObjectKey::of(kind->type, object).text())) hub = mark->hub;
    return {};
  };
  KEELSON_TRY(placement::read_snapshot(client, copies_scope(), look));
  return hub;
}

void Applier::want(placement::Contents contents, Source source) {
  const bool is_first =
      !contents_ || contents_->hub != contents.hub || may_remove_ != (source == Source::hub);
  for (const auto& [key, parcel] : contents.parcels) {
    const auto known = reports_.find(key);
    if (is_first || known == reports_.end() || known->second.digest != parcel->digest) {
      due_.insert(key);
    }
  }
  for (const auto& [key, report] : reports_) {
    if (!contents.parcels.contains(key)) due_.insert(key);
  }
  contents_ = std::move(contents);
  may_remove_ = source == Source::hub;
}

void Applier::notice(const resource::KindInfo& kind, const Json& object, bool gone) {
  const std::string key = ObjectKey::of(kind.type, object).text();
  if (!gone && Mark::on(object, key)) delivered_[key] = resource::uid_of(object);
  if (delivered_.contains(key) || reports_.contains(key)) due_.insert(key);
  if (!gone) return;
  due_.insert(kept_.begin(), kept_.end());
  if (kind.type != autoscalers()) return;
  for (const auto& [copy, uid] : delivered_) due_.insert(copy);
}

Result<> Applier::follow_store() {
  const auto visit = [this](const placement::KindPtr& kind, const Json& object,
                            bool gone) -> Result<> {
    notice(*kind, object, gone);
    return {};
  };
  if (mirror_ && mirror_->advance(visit)) return {};
  mirror_.reset();
  for (const auto& [key, report] : reports_) due_.insert(key);
  KEELSON_LET(mirror, placement::Mirror::open(client_, copies_scope(), wake_, visit));
  mirror_ = std::move(mirror);
  return {};
}

placement::Instant Applier::next_work() const {
  constexpr std::chrono::milliseconds pause{2};
  const bool has_more = (mirror_ && mirror_->is_behind()) || (contents_ && !due_.empty());
  return has_more ? placement::Steady::now() + pause : retry_at_;
}

Result<std::optional<ReportChanges>> Applier::work() {
  auto changes = catch_up();
  if (changes) return changes;
  for (auto& [key, report] : reports_) {
    if (report.state != State::applied) continue;
    report = {.digest = report.digest,
              .generation = report.generation,
              .message = "the site cannot read its store; its log says why"};
    due_.insert(key);
  }
  return changes;
}

Result<std::optional<ReportChanges>> Applier::catch_up() {
  KEELSON_TRY(follow_store());
  if (!contents_) return std::nullopt;
  if (placement::Steady::now() >= retry_at_) {
    retry_at_ = placement::never;
    due_.insert(failing_.begin(), failing_.end());
  }
  for (const Phase phase : {Phase::removals, Phase::containers, Phase::settings, Phase::others,
                            Phase::container_removals}) {
    KEELSON_TRY(run_phase(phase));
  }
  if (failing_.empty()) {
    setbacks_ = 0;
    retry_at_ = placement::never;
  } else if (retry_at_ == placement::never) {
    retry_at_ = placement::Steady::now() + retry_backoff.after(++setbacks_);
  }
  return std::exchange(changes_, {});
}

Applier::Phase Applier::phase_of(const std::string& key) const {
  const ObjectKey name = ObjectKey::parse(key);
  const bool is_wanted = contents_->parcels.contains(key);
  if (is_container(name)) return is_wanted ? Phase::containers : Phase::container_removals;
  if (!is_wanted) return Phase::removals;
  // A target that found no Autoscaler would be scaled back to the hub's count.
  return is_setting(name) || name.is(autoscalers()) ? Phase::settings : Phase::others;
}

Result<> Applier::run_phase(Phase phase) {
  std::vector<std::string> keys;
  std::ranges::copy_if(due_, std::back_inserter(keys),
                       [&](const std::string& key) { return phase_of(key) == phase; });
  if (keys.empty()) return {};
  KEELSON_LET(kinds, client_.discover());
  kinds_ = std::move(kinds);
  std::vector<Job> jobs;
  for (std::string& key : keys) {
    due_.erase(key);
    jobs.push_back({.key = std::move(key)});
    if (jobs.size() == jobs_at_once) run_jobs(jobs);
  }
  run_jobs(jobs);
  if (phase != Phase::containers) return {};
  // What has failed may only have lacked one of these.
  for (const std::string& key : failing_) {
    if (phase_of(key) != phase) due_.insert(key);
  }
  return {};
}

void Applier::run_jobs(std::vector<Job>& jobs) {
  using Outcome = resource::Reply<std::vector<resource::Written>>;
  std::vector<std::future<Outcome>> outcomes(jobs.size());
  for (size_t i = 0; i < jobs.size(); ++i) {
    Job& job = jobs[i];
    const Result<> planned =
        measure(job).and_then([&] { return job.parcel ? plan_copy(job) : plan_removal(job); });
    if (!planned) job.report = failure_report(job.key, planned.error());
    if (!job.write) continue;
    job.write->manager = copy_manager;
    // A site with an older schema must not run a part of what was meant.
    job.write->unknown_fields = resource::UnknownFields::refuse;
    const auto promise = std::make_shared<std::promise<Outcome>>();
    outcomes[i] = promise->get_future();
    client_.commit_async({{*job.write}},
                         [promise](Outcome done) { promise->set_value(std::move(done)); });
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (jobs[i].write) {
      take_outcome(jobs[i], outcomes[i].get().map([](auto all) { return std::move(all.front()); }));
    }
    finish(jobs[i]);
  }
  jobs.clear();
}

Result<> Applier::measure(Job& job) {
  const ObjectKey name = ObjectKey::parse(job.key);
  if (const auto wanted = contents_->parcels.find(job.key); wanted != contents_->parcels.end()) {
    job.parcel = wanted->second;
    KEELSON_LET(envelope, job.parcel->open());
    job.envelope = std::move(envelope);
    if (ObjectKey{name.resource, std::string(resource::namespace_of(job.envelope.object)),
                  std::string(resource::name_of(job.envelope.object))}
            .text() != job.key) {
      return fail(Code::corrupt, "the hub has sent it under another name");
    }
  }
  const std::string_view version = resource::text_of(member(job.envelope.object, "apiVersion"));
  const auto kind = std::ranges::find_if(kinds_, [&](const resource::KindInfo& one) {
    return name.is(one.type) && (job.parcel ? one.type.api_version() == version : one.preferred);
  });
  if (kind == kinds_.end() && !job.parcel) return {};
  if (kind == kinds_.end()) {
    return fail(Code::not_found, "the site does not serve {} in {}", name.resource, version);
  }
  job.kind = &*kind;
  KEELSON_LET(live, client_.find({kind->type, name.ns, name.name}));
  if (live) job.live = std::move(*live);
  return {};
}

bool Applier::is_delivered(const Job& job) const {
  if (job.live.is_null()) return false;
  const auto known = delivered_.find(job.key);
  return Mark::on(job.live, job.key) ||
         (known != delivered_.end() && known->second == resource::uid_of(job.live));
}

Result<> Applier::plan_copy(Job& job) {
  const ObjectKey name = ObjectKey::parse(job.key);
  const auto home = reports_.find(ObjectKey{types::namespaces().plural, {}, name.ns}.text());
  if (home != reports_.end() && home->second.state == State::clash) {
    return fail(Code::failed_precondition, "its namespace is inert at the site");
  }
  const auto is_named = [&](const auto& kind) { return kind.type.qualified_name() == name.name; };
  if (job.live.is_null() && name.is(types::definitions()) &&
      std::ranges::any_of(kinds_, is_named)) {
    job.report = {.state = State::applied, .ready = true, .message = "the site has it built in"};
  } else if (resource::is_being_deleted(job.live)) {
    job.report =
        report_of(State::pending, "it is being deleted at the site, and will be made again");
  } else if (job.live.is_null()) {
    job.write =
        Write::create(job.kind->type, wanted_copy(job.key, contents_->hub, job.envelope, {}));
  } else if (!is_delivered(job)) {
    job.report = report_on_local(name, job.envelope.object, job.live);
  } else {
    Json copy = wanted_copy(job.key, contents_->hub, job.envelope, job.live);
    if (copy != job.live && job.kind->has_scale) KEELSON_TRY(leave_count_to_autoscaler(job, copy));
    if (copy != job.live) job.write = Write::update(job.kind->type, std::move(copy));
    job.report = applied_report(*job.kind, job.live);
  }
  return {};
}

// Otherwise the two would take turns to set it.
Result<> Applier::leave_count_to_autoscaler(const Job& job, Json& copy) {
  if (std::ranges::count(kinds_, autoscalers(), &resource::KindInfo::type) == 0) return {};
  KEELSON_LET(all, client_.list(autoscalers(), {.ns = std::string(resource::namespace_of(copy))}));
  const bool is_scaled = std::ranges::any_of(all.items, [&](const Json& autoscaler) {
    const Json& target = member(autoscaler, "spec", "scaleTargetRef");
    return member(target, "kind") == job.kind->kind &&
           resource::text_of(member(target, "name")) == resource::name_of(copy);
  });
  if (!is_scaled) return {};
  std::string path = ".spec.replicas";
  KEELSON_LET(definition,
              client_.find({types::definitions(), {}, job.kind->type.qualified_name()}));
  const Json defined = std::move(definition).value_or(Json());
  for (const Json& version : member(defined, "spec", "versions")) {
    if (member(version, "name") != job.kind->type.version) continue;
    path = resource::text_of(member(version, "subresources", "scale", "specReplicasPath"));
  }
  const std::vector<std::string> names = absl::StrSplit(path, '.', absl::SkipEmpty());
  const Json& count = resource::member_at(job.live, names);
  if (count.is_null()) return {};
  Json patch = count;
  for (auto name = names.rbegin(); name != names.rend(); ++name)
    patch = Json::object({{*name, patch}});
  copy.merge_patch(patch);
  return {};
}

Result<> Applier::plan_removal(Job& job) {
  if (!is_delivered(job)) return {};
  if (resource::is_being_deleted(job.live)) {
    job.report = report_of(State::removing, "its finalizers have yet to be removed");
  } else if (!may_remove_) {
    job.report =
        report_of(State::removing, "it is kept until the hub confirms that it is not wanted");
  } else if (!is_container(ObjectKey::parse(job.key))) {
    job.write = guarded_removal(job.kind->type, job.live);
  } else {
    KEELSON_LET(occupant, remove_if_empty(client_, job.kind->type, job.live));
    if (occupant) job.report = report_of(State::kept, "it is kept, since it holds " + *occupant);
  }
  return {};
}

// A field that cannot be changed calls for a new object. That loses state, so it is done only where
// there is none, or where the hub's object was itself deleted and made again; and never for a body
// that the site would refuse anyway.
bool Applier::should_replace(const Job& job) {
  const ObjectKey name = ObjectKey::parse(job.key);
  const std::optional<Mark> mark = Mark::on(job.live, job.key);
  const bool was_remade = mark && mark->hub == contents_->hub && mark->uid != job.envelope.uid;
  if (!may_remove_ || is_container(name) || !(is_setting(name) || was_remade)) return false;
  Write creation =
      Write::create(job.kind->type, wanted_copy(job.key, contents_->hub, job.envelope, {}));
  creation.unknown_fields = resource::UnknownFields::refuse;
  // The server finds that the name is taken only after every other check.
  const auto tried = client_.write(std::move(creation), /*dry_run=*/true);
  return !tried && tried.error().reason == resource::Reason::already_exists;
}

void Applier::take_outcome(Job& job, const resource::Reply<resource::Written>& outcome) {
  using resource::Reason;
  if (outcome && job.parcel) {
    delivered_[job.key] = resource::uid_of(outcome->object);
    job.report = applied_report(*job.kind, outcome->object);
    return;
  }
  const bool was_raced = !outcome && (outcome.error().reason == Reason::conflict ||
                                      outcome.error().reason == Reason::already_exists);
  if (outcome || was_raced) {
    due_.insert(job.key);
    job.report = report_of(job.parcel ? State::pending : State::removing, {});
  } else if (outcome.error().reason == Reason::invalid && !job.live.is_null() && job.parcel &&
             should_replace(job) && client_.write(guarded_removal(job.kind->type, job.live))) {
    due_.insert(job.key);
    job.report = report_of(State::pending, "it is being replaced");
  } else {
    job.report = failure_report(job.key, outcome.error());
  }
}

void Applier::finish(Job& job) {
  failing_.erase(job.key);
  kept_.erase(job.key);
  if (!job.report) {
    delivered_.erase(job.key);
    if (reports_.erase(job.key) > 0) changes_[job.key].reset();
    return;
  }
  if (job.report->state == State::failed) failing_.insert(job.key);
  if (job.report->state == State::kept) kept_.insert(job.key);
  job.report->digest = job.parcel ? job.parcel->digest : 0;
  job.report->generation = job.envelope.generation;
  const auto [known, is_new] = reports_.try_emplace(job.key);
  if (is_new || known->second != *job.report) changes_[job.key] = known->second = *job.report;
}

}  // namespace keelson::edge
