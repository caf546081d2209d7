// Each object with owners decides its own fate from theirs, and an owner that waits only asks
// whether one dependent is left. So no pass grows with the size of a family.
#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "controllers/deletion/deletion.h"
#include "controllers/deletion/emptying.h"

namespace keelson::deletion {
namespace {

using controllers::Context;
using controllers::KindPtr;
using controllers::Metadata;
using controllers::Object;
using controllers::ObjectPtr;
using controllers::OwnerReference;

// Both give owners' uids: of those that the object blocks, and of all if it waits in the
// foreground.
constexpr std::string_view blocking_index = "blocking";
constexpr std::string_view waiting_index = "waiting";
// Nothing announces that an owner is absent from a kind that has just been defined.
constexpr std::chrono::minutes unknown_kind_retry{5};

enum class Standing {
  present,
  absent,
  waiting,    // Being deleted in the foreground.
  orphaning,  // Being deleted, and leaving its dependents.
  unknown,    // The reference cannot be resolved, so it protects the object.
};

Standing standing_of(const Metadata& object) {
  if (!object.deleting()) return Standing::present;
  if (object.has_finalizer(resource::finalizers::orphan)) return Standing::orphaning;
  if (object.has_finalizer(resource::finalizers::foreground)) return Standing::waiting;
  return Standing::present;
}

struct Family {
  std::vector<Standing> owners;  // One for each reference.
  bool is_held = false;          // A dependent still holds up the object's own deletion.
  // These two are measured only under an owner that waits.
  bool has_dependents = false;
  bool has_waiting_dependents = false;

  [[nodiscard]] bool has_owner(Standing standing) const {
    return std::ranges::count(owners, standing) > 0;
  }
};

bool names(const OwnerReference& reference, const resource::KindInfo& kind) {
  return reference.kind == kind.kind && reference.group() == kind.type.group;
}

bool depends_on(const Object& dependent, const Object& owner) {
  const Metadata& wanted = owner.metadata;
  if (dependent.metadata.uid == wanted.uid) return false;
  if (owner.kind->namespaced && dependent.metadata.ns != wanted.ns) return false;
  return std::ranges::any_of(dependent.metadata.owners, [&](const OwnerReference& reference) {
    return reference.uid == wanted.uid && reference.name == wanted.name &&
           names(reference, *owner.kind);
  });
}

Result<bool> has_dependent(const Object& owner, std::string_view index, Context& context) {
  // The first nearly always counts; references that do not resolve are passed over.
  for (size_t limit = 1;; limit *= 8) {
    KEELSON_LET(found, context.find_objects(nullptr, index, owner.metadata.uid, limit));
    if (std::ranges::any_of(found, [&](const auto& one) { return depends_on(*one, owner); })) {
      return true;
    }
    if (found.size() < limit) return false;
  }
}

Result<bool> is_held_by_dependents(const Object& owner, Context& context) {
  const Standing standing = standing_of(owner.metadata);
  if (standing == Standing::present) return false;
  const auto index = standing == Standing::orphaning ? controllers::owner_index : blocking_index;
  KEELSON_LET(held, has_dependent(owner, index, context));
  if (held) return true;
  // A dependent that the caches have yet to show would be collected instead of orphaned.
  KEELSON_TRY(context.catch_up());
  return has_dependent(owner, index, context);
}

void wake_family(const controllers::Change& change, controllers::Wakeups& wakeups) {
  const Metadata* before = change.before ? &change.before->metadata : nullptr;
  const Metadata* after = change.after ? &change.after->metadata : nullptr;
  if (before != nullptr && (after == nullptr || after->uid != before->uid)) {
    wakeups.wake_indexed(controllers::owner_index, before->uid);
  }
  if (after != nullptr &&
      standing_of(*after) != (before != nullptr ? standing_of(*before) : Standing::present)) {
    wakeups.wake_indexed(controllers::owner_index, after->uid);
  }
  if (before != nullptr && (after == nullptr || after->owners != before->owners)) {
    wakeups.wake_owners_of(*change.before);
  }
}

template <typename Counts>
controllers::Input::Indexer owners_where(Counts counts) {
  return [counts](const Object& object) {
    std::vector<std::string> uids;
    for (const OwnerReference& owner : object.metadata.owners) {
      if (counts(object, owner)) uids.push_back(owner.uid);
    }
    return uids;
  };
}

void plan_disowning(const Object& object, const Family& family, controllers::Plan& plan) {
  Object after = object;
  after.metadata.owners.clear();
  for (size_t i = 0; i < family.owners.size(); ++i) {
    const Standing standing = family.owners[i];
    // An object that is going anyway keeps blocking the owners that wait for it.
    const bool stays = standing == Standing::present || standing == Standing::unknown ||
                       (object.deleting() && standing != Standing::orphaning);
    if (stays) after.metadata.owners.push_back(object.metadata.owners[i]);
  }
  if (after.metadata.owners == object.metadata.owners) return;
  plan.update(object, after).guard_measured().description =
      "Detach " + object.title() + " from departing owners";
}

void plan_collection(const Object& object, const Family& family, controllers::Plan& plan) {
  const auto remove = [&] {
    if (family.has_waiting_dependents) {
      // It may be part of a cycle, in which each would wait for the next for ever.
      Object unblocking = object;
      for (OwnerReference& owner : unblocking.metadata.owners) owner.block_owner_deletion = false;
      plan.update(object, unblocking);
    }
    plan.remove(object, family.has_dependents ? std::optional(resource::Propagation::foreground)
                                              : std::nullopt);
  };
  plan.transaction("Delete " + object.title(), remove).guard_measured();
}

class GarbageCollector final : public controllers::Controller<Object, Family> {
 public:
  GarbageCollector() : Controller("garbage-collector") {}

  void setup(controllers::Setup& setup) override {
    setup.housekeeping = true;
    controllers::Input& all = setup.subject();
    all.metadata_only = true;
    all.keep = [](const Metadata& object) {
      return !object.owners.empty() || standing_of(object) != Standing::present;
    };
    all.trigger = wake_family;
    all.indexes[std::string(blocking_index)] = owners_where(
        [](const Object&, const OwnerReference& owner) { return owner.block_owner_deletion; });
    all.indexes[std::string(waiting_index)] =
        owners_where([](const Object& object, const OwnerReference&) {
          return standing_of(object.metadata) == Standing::waiting;
        });
  }

  Result<Family> measure(const Object& object, Context& context) override {
    if (!has_seen_every_kind_) {
      KEELSON_TRY(context.catch_up());
      has_seen_every_kind_ = true;
    }
    Family family;
    for (const OwnerReference& reference : object.metadata.owners) {
      KEELSON_LET(standing, standing_of_owner(object, reference, context));
      family.owners.push_back(standing);
    }
    KEELSON_LET(held, is_held_by_dependents(object, context));
    family.is_held = held;
    if (object.deleting() || !family.has_owner(Standing::waiting)) return family;
    KEELSON_LET(any, has_dependent(object, controllers::owner_index, context));
    family.has_dependents = any;
    if (!any) return family;
    KEELSON_LET(waiting, has_dependent(object, waiting_index, context));
    family.has_waiting_dependents = waiting;
    return family;
  }

  void plan(const Object& object, const Family& family, Plan& plan) const override {
    const Standing own = standing_of(object.metadata);
    if (own != Standing::present && !family.is_held) {
      plan_finalizer_removal(object,
                             own == Standing::orphaning ? resource::finalizers::orphan
                                                        : resource::finalizers::foreground,
                             "Finish deleting " + object.title(), plan);
      return;
    }
    if (family.has_owner(Standing::unknown)) plan.again_after(unknown_kind_retry);
    const bool is_garbage = !family.owners.empty() && !object.deleting() &&
                            std::ranges::all_of(family.owners, [](Standing owner) {
                              return owner == Standing::absent || owner == Standing::waiting;
                            });
    is_garbage ? plan_collection(object, family, plan) : plan_disowning(object, family, plan);
  }

 private:
  Result<Standing> standing_of_owner(const Object& dependent, const OwnerReference& reference,
                                     Context& context) {
    KindPtr kind = served_kind(reference, context);
    if (!kind) {
      KEELSON_TRY(context.catch_up());
      kind = served_kind(reference, context);
    }
    if (!kind) return standing_without_kind(reference, context);
    if (kind->namespaced && !dependent.kind->namespaced) return Standing::unknown;

    const controllers::Key key{kind->namespaced ? dependent.metadata.ns : "", reference.name};
    KEELSON_LET(owner, context.get_object({kind->type, key.ns, key.name}));
    if (owner && owner->metadata.uid != reference.uid) {
      // The cache may still hold an earlier object of that name.
      KEELSON_LET(stored, context.fetch(kind, key));
      owner = std::move(stored);
    }
    if (!owner || owner->metadata.uid != reference.uid) return Standing::absent;
    return standing_of(owner->metadata);
  }

  KindPtr served_kind(const OwnerReference& reference, Context& context) {
    const auto kinds = context.kinds();
    const auto found =
        std::ranges::find_if(*kinds, [&](const KindPtr& kind) { return names(reference, *kind); });
    if (found == kinds->end()) return nullptr;
    const std::lock_guard lock(mutex_);
    if (last_seen_ != kinds) {
      last_seen_ = kinds;
      for (const KindPtr& kind : *kinds) once_served_[{kind->type.group, kind->kind}] = kind;
    }
    return *found;
  }

  // A definition goes only after its objects, perhaps before their dependents have had a pass.
  Result<Standing> standing_without_kind(const OwnerReference& reference, Context& context) {
    std::unique_lock lock(mutex_);
    const auto former = once_served_.find({std::string(reference.group()), reference.kind});
    const auto definitions =
        once_served_.find({resource::types::definitions().group, "CustomResourceDefinition"});
    if (former == once_served_.end() || definitions == once_served_.end()) return Standing::unknown;
    const KindPtr definition_kind = definitions->second;
    const controllers::Key name{{}, former->second->type.qualified_name()};
    lock.unlock();
    KEELSON_LET(definition, context.fetch(definition_kind, name));
    return definition ? Standing::unknown : Standing::absent;
  }

  std::atomic<bool> has_seen_every_kind_ = false;
  std::mutex mutex_;
  std::shared_ptr<const std::vector<KindPtr>> last_seen_;
  std::map<std::pair<std::string, std::string>, KindPtr> once_served_;  // By group and name.
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_garbage_collector() {
  return std::make_shared<GarbageCollector>();
}

}  // namespace keelson::deletion
