// controllers/runtime/overlay.h: changes that are only imagined, laid over the caches and the
// store.
#pragma once
#include <any>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "controllers/runtime/informers.h"
#include "controllers/runtime/readers.h"

namespace keelson::controllers {

// For one thread. A cache is cloned when it is first changed.
class Overlay {
 public:
  struct Effect {
    const Cache* cache;  // The real one.
    Change change;
  };

  explicit Overlay(const Informers& informers) : informers_(informers) {}

  [[nodiscard]] const Cache& view_of(const Cache& real) const;
  // The imagined state of each changed object of a kind. Null if it is gone.
  [[nodiscard]] const std::map<Key, ObjectPtr>& changed(const resource::Type& type) const;
  // What imagined passes of one controller have read.
  [[nodiscard]] Readers& readers(size_t controller) { return readers_[controller]; }
  [[nodiscard]] std::any& scratch(size_t controller) { return scratch_[controller]; }

  std::vector<Effect> put(const Object& object, bool gone);

 private:
  const Informers& informers_;
  std::map<const Cache*, std::unique_ptr<Cache>> copies_;
  std::map<std::string, std::map<Key, ObjectPtr>> changed_;
  std::map<size_t, Readers> readers_;
  std::map<size_t, std::any> scratch_;
  Revision changes_;
};

}  // namespace keelson::controllers
