#include "controllers/runtime/inert_namespaces.h"

namespace keelson::controllers {

Result<bool> InertNamespaces::hold(const Object& object, const Cache& cache) {
  constexpr size_t max_answers = 16384;
  const std::string& ns = object.metadata.ns;
  if (ns.empty()) return false;
  {
    const std::lock_guard lock(mutex_);
    const auto known = answers_.find(ns);
    if (known != answers_.end() && object.metadata.version <= known->second.good_through) {
      return known->second.inert;
    }
  }
  const Revision latest = cache.latest();
  const auto found = client_.find({resource::types::namespaces(), {}, ns});
  if (!found) return fail(found.error());
  const bool inert = !*found || resource::is_inert(**found);
  const std::lock_guard lock(mutex_);
  if (answers_.size() >= max_answers) answers_.clear();
  answers_[ns] = {inert, latest};
  return inert;
}

void InertNamespaces::forget() {
  const std::lock_guard lock(mutex_);
  answers_.clear();
}

}  // namespace keelson::controllers
