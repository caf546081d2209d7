#include <algorithm>

#include "api/resource/decide.h"
#include "api/resource/rules.h"

namespace keelson::resource {
namespace {

void set_finalizer(Json& object, std::string_view finalizer, bool wanted) {
  if (has_finalizer(object, finalizer) == wanted) return;
  Json& held = object["metadata"]["finalizers"];
  if (wanted) {
    held.push_back(finalizer);
    return;
  }
  std::erase(held.get_ref<Json::array_t&>(), Json(finalizer));
  if (held.empty()) object["metadata"].erase("finalizers");
}

Reply<> mark_deleted(Json& object, const Situation& at) {
  Json& metadata = object["metadata"];
  metadata["deletionTimestamp"] = at.now;
  if (at.kind.rules->begin_deletion) return at.kind.rules->begin_deletion(object, at.now);
  metadata["deletionGracePeriodSeconds"] = 0;
  if (at.kind.rules->has_generation) {
    metadata["generation"] = metadata.value("generation", std::int64_t{0}) + 1;
  }
  return {};
}

}  // namespace

bool is_finalized(const Kind& kind, const Json& object) {
  return is_being_deleted(object) && member(object, "metadata", "finalizers").empty() &&
         !(kind.rules->is_held && kind.rules->is_held(object));
}

Reply<Decision> decide_removal(const Write& write, const Situation& at) {
  Json object = *at.current;
  // The garbage collector does not follow Events, so it would never clear their finalizers.
  if (write.propagation && !at.kind.rules->expires) {
    set_finalizer(object, finalizers::orphan, write.propagation == Propagation::orphan);
    set_finalizer(object, finalizers::foreground, write.propagation == Propagation::foreground);
  }
  if (!is_being_deleted(object)) KEELSON_TRY(mark_deleted(object, at));
  if (is_finalized(at.kind, object)) return Decision{Effect::deleted, *at.current};
  const Effect effect = object == *at.current ? Effect::unchanged : Effect::updated;
  return Decision{effect, std::move(object)};
}

}  // namespace keelson::resource
