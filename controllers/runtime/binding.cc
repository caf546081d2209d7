#include "controllers/runtime/binding.h"

#include <absl/container/flat_hash_set.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "controllers/leader/leadership.h"
#include "controllers/runtime/call_context.h"
#include "controllers/runtime/guarded_call.h"

namespace keelson::controllers {
namespace {

// Turns what triggers ask for into the items that exist.
class Router final : public Wakeups {
 public:
  Router(const Binding& binding, const Overlay* overlay, std::vector<Item>& woken)
      : subject_(binding.subject_input()),
        informers_(binding.services().informers),
        overlay_(overlay),
        woken_(woken) {}

  void wake(const Key& key) override {
    for (const Cache* cache : caches()) wake_in(*cache, key);
  }

  void wake_owners_of(const Object& dependent) override {
    for (const OwnerReference& owner : dependent.metadata.owners) {
      for (const Cache* cache : caches()) {
        const resource::KindInfo& kind = *cache->kind();
        if (kind.kind != owner.kind || kind.type.group != owner.group()) continue;
        wake_in(*cache, {dependent.metadata.ns, owner.name});
      }
    }
  }

  void wake_indexed(std::string_view index, std::string_view value) override {
    for (const Cache* cache : caches()) {
      const auto found = view_of(*cache, overlay_).find(subject_, index, value, no_limit);
      if (!found) throw std::invalid_argument(found.error().message);
      for (const ObjectPtr& object : *found) woken_.push_back({cache, object->metadata.key()});
    }
  }

 private:
  const std::vector<Cache*>& caches() {
    if (!caches_) caches_ = informers_.caches_of(subject_);
    return *caches_;
  }

  // An object that the cache lacks gets its pass when it arrives.
  void wake_in(const Cache& cache, Key key) {
    if (!cache.kind()->namespaced) key.ns.clear();
    const ObjectPtr object = view_of(cache, overlay_).get(key);
    if (object && keeps(subject_, *object)) woken_.push_back({&cache, std::move(key)});
  }

  const Input& subject_;
  const Informers& informers_;
  const Overlay* overlay_;
  std::vector<Item>& woken_;
  Informers::Caches caches_;
};

void log_failure(const std::string& controller, std::string_view what, const Result<>& result) {
  if (!result) spdlog::error("controller {}: {}: {}", controller, what, result.error().message);
}

}  // namespace

Result<> Services::settle_doubts(Duration limit) {
  const uint64_t known = doubts;
  if (doubts_settled == known) return {};
  KEELSON_TRY(informers.catch_up(limit));
  doubts_settled = known;
  return {};
}

bool Services::announce(Moment moment, const PlannedStep& step) {
  if (!halted && !options.on_step(moment, step)) halted = true;
  return !halted;
}

PlannedStep describe(const std::string& controller, const Object* subject, const Step& step) {
  PlannedStep planned{.controller = controller,
                      .description = step.description,
                      .stage = step.stage,
                      .destructive = step.is_destructive,
                      .blocked = step.obstacle ? step.obstacle->message : std::string()};
  if (subject != nullptr) {
    planned.object = {subject->kind->type.api_version(), subject->kind->kind, subject->metadata.ns,
                      subject->metadata.name};
  }
  return planned;
}

Binding::Binding(size_t place, Reconciler& controller, const Setup& setup, Bookkeeping books,
                 Services& services)
    : place_(place),
      controller_(controller),
      setup_(setup),
      books_(std::move(books)),
      services_(services),
      leadership_(std::ranges::count(services.options.machine_controllers, controller.name()) > 0
                      ? nullptr
                      : services.options.leadership) {}

bool Binding::may_act(const Tenure& tenure) const {
  if (!services_.may_act(tenure.epoch)) return false;
  if (leadership_ == nullptr) return true;
  const std::optional<leader::Term> now = leadership_->term();
  return now && now->number == tenure.term;
}

bool Binding::enter_term(Revision term) {
  if (leadership_ == nullptr || term_.load() == term) return false;
  log_failure(name(), "in begin_term", guarded_call([&]() -> Result<> {
                controller_.begin_term();
                return {};
              }));
  term_ = term;
  return true;
}

bool Binding::has_filled_caches() const {
  return std::ranges::all_of(setup_.inputs, [&](const Input& input) {
    return !input.kind || services_.informers.caches_of(input)->front()->is_filled();
  });
}

std::vector<Item> Binding::all_items(Overlay* overlay) const {
  std::vector<Item> items;
  const Informers::Caches caches = services_.informers.caches_of(subject_input());
  for (const Cache* cache : *caches) {
    for (const ObjectPtr& object : view_of(*cache, overlay).list()) {
      if (keeps(subject_input(), *object)) items.push_back({cache, object->metadata.key()});
    }
  }
  return items;
}

void Binding::route(const Input& input, const Cache& cache, const Change& change, Overlay* overlay,
                    std::vector<Item>& woken) {
  Router router(*this, overlay, woken);
  bool wakes_itself = false;
  for (const Object* state : {change.before.get(), change.after.get()}) {
    if (state == nullptr) continue;
    if (&input == &subject_input() && !wakes_itself && keeps(input, *state)) {
      wakes_itself = true;
      woken.push_back({&cache, state->metadata.key()});
    }
    const bool has_same_owners = state == change.before.get() && change.after &&
                                 state->metadata.owners == change.after->metadata.owners;
    if (input.wakes_owners && !has_same_owners) router.wake_owners_of(*state);
    if (input.wakes_readers) {
      readers_.collect(input, *state, woken);
      if (overlay != nullptr) readers(overlay).collect(input, *state, woken);
    }
  }
  if (!input.trigger) return;
  log_failure(name(), "in a trigger", guarded_call([&]() -> Result<> {
                input.trigger(change, router);
                return {};
              }));
}

Result<ObjectPtr> Binding::subject_of(const Item& item, Overlay* overlay) {
  readers(overlay).remove(item);
  ObjectPtr object = view_of(*item.cache, overlay).get(item.key);
  if (!object || !keeps(subject_input(), *object)) return nullptr;
  if (setup_.housekeeping) return object;
  if (object->deleting() && !object->metadata.has_finalizer(books_.finalizer)) return nullptr;

  if (overlay != nullptr) {
    const auto& namespaces = overlay->changed(resource::types::namespaces());
    const auto imagined = namespaces.find({{}, item.key.ns});
    if (imagined != namespaces.end()) {
      const ObjectPtr& ns = imagined->second;
      return !ns || resource::is_inert(ns->to_json()) ? nullptr : object;
    }
  }
  KEELSON_LET(inert, services_.inert.hold(*object, *item.cache));
  return inert ? nullptr : object;
}

Result<Schedule> Binding::decide(const Item& item, const Object& subject, Overlay* overlay) {
  return guarded_call([&]() -> Result<Schedule> {
    CallContext context(*this, &subject, &item, overlay);
    KEELSON_LET(plan, controller_.decide(subject, context));
    const bool needs_guards = std::ranges::any_of(plan->steps(), &Step::guards_measured);
    return make_schedule(*plan, subject, books_,
                         needs_guards ? context.guards() : std::vector<resource::Guard>());
  });
}

Result<> Binding::perform(const std::any& action, const Object* subject) {
  return guarded_call([&] {
    CallContext context(*this, subject, nullptr, nullptr);
    return controller_.perform(action, context);
  });
}

Result<std::vector<Tagged<std::any>>> Binding::find_strays(Overlay* overlay) {
  KEELSON_LET(things, guarded_call([&] {
                CallContext context(*this, nullptr, nullptr, overlay);
                return controller_.find_tagged(context);
              }));
  absl::flat_hash_set<std::string> owners;
  const auto drop_owned = [&] {
    std::erase_if(things, [&](const auto& thing) { return owners.contains(thing.owner_uid); });
  };
  // A cache can clear a thing, since its owner's going brings another sweep. Only the store itself,
  // read after the survey, can condemn one. All of it is read: an owner that has left the
  // selection still exists.
  const Informers::Caches caches = services_.informers.caches_of(subject_input());
  for (const Cache* cache : *caches) {
    if (things.empty()) break;
    for (const ObjectPtr& object : cache->list()) owners.insert(object->metadata.uid);
    drop_owned();
    if (things.empty()) break;
    KEELSON_TRY(list_each(services_.client, cache->kind(), {}, Detail::metadata,
                          [&](Object object) { owners.insert(std::move(object.metadata.uid)); }));
    drop_owned();
  }
  return std::move(things);
}

void Binding::forget(const Metadata& last) {
  log_failure(name(), "in forget", guarded_call([&]() -> Result<> {
                controller_.forget(last);
                return {};
              }));
}

}  // namespace keelson::controllers
