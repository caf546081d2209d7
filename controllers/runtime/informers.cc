#include "controllers/runtime/informers.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <tuple>

#include "controllers/runtime/work_queue.h"

namespace keelson::controllers {
namespace {

constexpr Backoff watch_backoff{std::chrono::milliseconds(1), std::chrono::seconds(5)};
// Watches end for ordinary reasons, so only a run of failures is logged.
constexpr int failures_before_warning = 10;
// Discovery may trail the change of a definition, so it is read a second time.
constexpr std::chrono::seconds second_discovery{1};

bool is_same_selection(const resource::Selection& one, const resource::Selection& other) {
  return std::tie(one.ns, one.labels, one.fields) == std::tie(other.ns, other.labels, other.fields);
}

// They are added last.
bool serves_every_kind_inputs(const Cache& cache) { return !cache.consumers().back().input->kind; }

}  // namespace

Informers::Informers(resource::Client& client, CacheListener& listener,
                     const std::vector<Consumer>& consumers)
    : client_(client), listener_(listener), kinds_(std::make_shared<const std::vector<KindPtr>>()) {
  std::vector<Group> groups;
  for (const Consumer& consumer : consumers) {
    const Input& input = *consumer.input;
    if (!input.kind) {
      of_every_kind_.push_back(consumer);
      continue;
    }
    const auto found = std::ranges::find_if(groups, [&](const Group& group) {
      return group.kind->type == input.kind->type &&
             is_same_selection(group.selection, input.selection);
    });
    Group& group = found != groups.end() ? *found : groups.emplace_back();
    // One struct may know of a status that another leaves out.
    if (!group.kind || input.kind->has_status) group.kind = input.kind;
    group.selection = input.selection;
    group.consumers.push_back(consumer);
  }

  std::vector<std::string> covered;
  for (Group& group : groups) {
    const std::vector<Consumer> named = group.consumers;
    const std::string name = group.kind->type.qualified_name();
    if (is_same_selection(group.selection, {}) && std::ranges::count(covered, name) == 0) {
      covered.push_back(name);
      std::ranges::copy(of_every_kind_, std::back_inserter(group.consumers));
    }
    const Slot& slot = add_slot(std::move(group), true);
    const auto caches = std::make_shared<const std::vector<Cache*>>(1, &slot.feed->cache());
    for (const Consumer& consumer : named) declared_[consumer.input] = caches;
  }
  publish_caches();
  if (!of_every_kind_.empty()) discoveries_.emplace_back();
}

Informers::~Informers() {
  stop();
  slots_.clear();  // Their watches call back until they are destroyed.
}

void Informers::start_thread() {
  thread_ = std::thread([this] { run(); });
}

void Informers::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  if (thread_.joinable()) thread_.join();
}

Informers::Slot& Informers::add_slot(Group group, bool is_declared) {
  auto cache = std::make_unique<Cache>(std::move(group.kind), std::move(group.selection),
                                       std::move(group.consumers));
  const std::lock_guard lock(mutex_);
  Slot& slot = slots_.emplace_back();
  slot.is_declared = is_declared;
  slot.feed = std::make_unique<Feed>(std::move(cache), client_, listener_, [this, &slot] {
    {
      const std::lock_guard ready_lock(mutex_);
      if (std::exchange(slot.ready, true)) return;
    }
    wake_.notify_one();
  });
  return slot;
}

std::vector<Informers::Slot*> Informers::active_slots() {
  std::vector<Slot*> active;
  const std::lock_guard lock(mutex_);
  for (Slot& slot : slots_) {
    if (slot.published) active.push_back(&slot);
  }
  return active;
}

void Informers::publish_caches() {
  std::vector<Cache*> all;
  std::vector<Cache*> unselected;
  const std::lock_guard lock(mutex_);
  for (Slot& slot : slots_) {
    const bool is_new = !std::exchange(slot.published, slot.active);
    if (!slot.active) continue;
    slot.ready = slot.ready || is_new;
    Cache& cache = slot.feed->cache();
    all.push_back(&cache);
    if (serves_every_kind_inputs(cache)) unselected.push_back(&cache);
  }
  all_ = std::make_shared<const std::vector<Cache*>>(std::move(all));
  unselected_ = std::make_shared<const std::vector<Cache*>>(std::move(unselected));
}

Informers::Caches Informers::caches_of(const Input& input) const {
  if (input.kind) return declared_.at(&input);
  const std::lock_guard lock(mutex_);
  return unselected_;
}

Informers::Caches Informers::all() const {
  const std::lock_guard lock(mutex_);
  return all_;
}

Informers::Kinds Informers::kinds() const {
  const std::lock_guard lock(mutex_);
  return kinds_;
}

Result<std::set<resource::Type>> Informers::discover() {
  const std::lock_guard discovery_lock(discovery_mutex_);
  auto served = client_.discover();
  if (!served) return fail(served.error());
  std::set<resource::Type> types;
  std::vector<KindPtr> kinds;
  for (resource::KindInfo& kind : *served) {
    types.insert(kind.type);
    if (kind.preferred) kinds.push_back(std::make_shared<resource::KindInfo>(std::move(kind)));
  }
  {
    const std::lock_guard lock(mutex_);
    kinds_ = std::make_shared<const std::vector<KindPtr>>(kinds);
  }
  if (!of_every_kind_.empty()) follow_kinds(std::move(kinds));
  return types;
}

void Informers::follow_kinds(std::vector<KindPtr> kinds) {
  // Only this function adds slots or changes `active`, so it may read them without `mutex_`.
  std::vector<Slot*> retired;
  bool has_changed = false;
  for (Slot& slot : slots_) {
    const Cache& cache = slot.feed->cache();
    if (!serves_every_kind_inputs(cache)) continue;
    const bool is_served = 0 < std::erase_if(kinds, [&](const KindPtr& kind) {
                             const resource::KindInfo& known = *cache.kind();
                             return slot.is_declared
                                        ? cache.is_of(kind->type)
                                        : known.type == kind->type && known.kind == kind->kind &&
                                              known.namespaced == kind->namespaced;
                           });
    if (slot.is_declared || slot.active == is_served) continue;
    has_changed = true;
    is_served ? slot.feed->revive() : retired.push_back(&slot);
    const std::lock_guard lock(mutex_);
    slot.active = is_served;
    slot.retry_at.reset();
  }
  if (!has_changed && kinds.empty()) return;
  for (KindPtr& kind : kinds) add_slot({std::move(kind), {}, of_every_kind_}, false);
  publish_caches();
  for (Slot* slot : retired) slot->feed->retire();
  wake_.notify_one();
}

void Informers::write_through(const resource::Type& type, resource::Written written) {
  if (written.effect == resource::Effect::unchanged) return;
  const Key key{std::string(resource::namespace_of(written.object)),
                std::string(resource::name_of(written.object))};
  std::vector<Cache*> behind;
  const Caches caches = all();
  for (Cache* cache : *caches) {
    if (cache->is_of(type) && cache->is_news(key, written.revision)) behind.push_back(cache);
  }
  for (Cache* cache : behind) {
    const bool gone =
        written.effect == resource::Effect::deleted || !cache->selects(written.object);
    auto object = Object::from_json(
        cache->kind(), cache == behind.back() ? std::move(written.object) : Json(written.object));
    if (!object) continue;
    listener_.changed(*cache, cache->apply_written({std::move(*object), gone, written.revision}));
  }
}

Result<> Informers::catch_up(std::chrono::microseconds limit) {
  const Instant deadline = std::chrono::steady_clock::now() + limit;
  auto head = client_.list(resource::types::namespaces(), {}, {.limit = 1, .metadata_only = true});
  if (!head) return fail(head.error());
  KEELSON_LET(served, discover());
  for (Slot* slot : active_slots()) {
    // One controller that waits for a definition must not hold up the others.
    if (!served.contains(slot->feed->cache().kind()->type)) continue;
    KEELSON_TRY(catch_up(*slot, head->version, deadline));
  }
  return {};
}

Result<> Informers::catch_up(Slot& slot, Revision head, Instant deadline) {
  constexpr std::chrono::milliseconds pause{2};
  constexpr int max_failures = 3;
  Feed& feed = *slot.feed;
  for (int failures = 0; feed.position() < head;) {
    const Result<bool> more = feed.poll();
    std::unique_lock lock(mutex_);
    if (!slot.active) break;
    if (!more || *more) {
      // This poll has used up a wake-up that the thread would have had.
      slot.ready = true;
      wake_.notify_one();
    }
    if (!more && ++failures == max_failures) return fail(more.error());
    if (stopping_) return fail(Code::cancelled, "the controllers are stopping");
    lock.unlock();
    if (std::chrono::steady_clock::now() > deadline) {
      return fail(Code::timeout, "the watch of {} is behind", feed.cache().kind()->kind);
    }
    // Over a network, nothing announces progress without events.
    if (more && !*more && feed.position() < head) std::this_thread::sleep_for(pause);
  }
  return {};
}

void Informers::run() {
  std::vector<Slot*> ready;
  bool should_discover = false;
  while (wait_for_work(ready, should_discover)) {
    if (should_discover && !discover()) {
      const std::lock_guard lock(mutex_);
      discoveries_ = {std::chrono::steady_clock::now() + second_discovery};
    }
    for (Slot* slot : ready) poll(*slot);
  }
}

bool Informers::wait_for_work(std::vector<Slot*>& ready, bool& should_discover) {
  ready.clear();
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const Instant now = std::chrono::steady_clock::now();
    should_discover = !discoveries_.empty() && discoveries_.front() <= now;
    if (should_discover) discoveries_.pop_front();
    Instant next = discoveries_.empty() ? Instant::max() : discoveries_.front();
    for (Slot& slot : slots_) {
      if (slot.retry_at && now < *slot.retry_at) {
        next = std::min(next, *slot.retry_at);
      } else if (slot.ready || slot.retry_at) {
        slot.ready = false;
        slot.retry_at.reset();
        ready.push_back(&slot);
      }
    }
    if (should_discover || !ready.empty()) return true;
    next == Instant::max() ? wake_.wait(lock) : static_cast<void>(wake_.wait_until(lock, next));
  }
  return false;
}

void Informers::poll(Slot& slot) {
  const Result<bool> more = slot.feed->poll();
  const resource::Type& type = slot.feed->cache().kind()->type;
  const std::lock_guard lock(mutex_);
  if (type == resource::types::definitions() && !of_every_kind_.empty()) {
    const Revision changed = slot.feed->last_change();
    if (std::exchange(definitions_seen_, changed) != changed) {
      const Instant now = std::chrono::steady_clock::now();
      discoveries_ = {now, now + second_discovery};
    }
  }
  if (more) {
    slot.failures = 0;
    slot.ready = slot.ready || *more;
    return;
  }
  slot.retry_at = std::chrono::steady_clock::now() + watch_backoff.after(++slot.failures);
  if (slot.failures == failures_before_warning && slot.is_declared) {
    spdlog::warn("controllers: cannot follow {}, and will keep trying: {}", type.qualified_name(),
                 more.error().message);
  }
}

}  // namespace keelson::controllers
