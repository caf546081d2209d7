#include "controllers/runtime/call_context.h"

#include <algorithm>

namespace keelson::controllers {

CallContext::CallContext(Binding& binding, const Object* subject, const Item* reader,
                         Overlay* overlay)
    : binding_(binding),
      services_(binding.services()),
      subject_(subject),
      reader_(reader),
      overlay_(overlay),
      deadline_(std::chrono::steady_clock::now() + binding.setup().deadline) {}

CallContext::~CallContext() {
  if (ticket_) services_.watchdog.release(*ticket_);
}

std::vector<resource::Guard> CallContext::guards() const {
  std::vector<resource::Guard> guards;
  guards.reserve(present_.size() + absent_.size());
  for (const ObjectPtr& object : present_) {
    guards.push_back({object->ref(), object->metadata.version, {}});
  }
  for (const auto& [kind, key] : absent_) {
    guards.push_back(resource::Guard::absent({kind->type, key.ns, key.name}));
  }
  return guards;
}

Time CallContext::now() const { return services_.options.clock->now(); }

std::stop_token CallContext::stop_token() const {
  if (!ticket_) ticket_ = services_.watchdog.watch(deadline_);
  return ticket_->token;
}

std::chrono::microseconds CallContext::time_left() const {
  const auto left = deadline_ - std::chrono::steady_clock::now();
  return std::max(Duration(), std::chrono::duration_cast<Duration>(left));
}

Result<CallContext::Source> CallContext::source_of(const resource::Type& type) const {
  for (const Input& input : binding_.setup().inputs) {
    if (input.kind && input.kind->type != type) continue;
    const Informers::Caches caches = services_.informers.caches_of(input);
    for (const Cache* cache : *caches) {
      if (cache->is_of(type)) return Source{&input, &view_of(*cache, overlay_)};
    }
  }
  return fail(Code::failed_precondition, "controller {} reads {}, so its setup must declare them",
              binding_.name(), type.qualified_name());
}

Result<CallContext::Source> CallContext::cached_source_of(const resource::Type& type) const {
  KEELSON_LET(source, source_of(type));
  if (!source.input->is_uncached) return source;
  return fail(Code::failed_precondition, "controller {} can only get {}, as they are uncached",
              binding_.name(), type.qualified_name());
}

void CallContext::follow(const Input& input, std::string_view index, const Key& key) {
  if (reader_ == nullptr || !input.wakes_readers) return;
  binding_.readers(overlay_).add(*reader_, {&input, std::string(index), key});
}

ObjectPtr CallContext::seen(const KindPtr& kind, const Key& key, ObjectPtr object) {
  object ? present_.push_back(object) : absent_.push_back({kind, key});
  return object;
}

std::vector<ObjectPtr> CallContext::seen(const Input& input, std::vector<ObjectPtr> objects) {
  std::erase_if(objects, [&](const ObjectPtr& object) { return !keeps(input, *object); });
  present_.insert(present_.end(), objects.begin(), objects.end());
  return objects;
}

Result<ObjectPtr> CallContext::get_object(const resource::Ref& ref) {
  KEELSON_LET(source, source_of(ref.type));
  const KindPtr& kind = source.cache->kind();
  const Key key{kind->namespaced ? ref.ns : std::string(), ref.name};
  follow(*source.input, {}, key);
  ObjectPtr object = source.cache->get(key);
  const bool is_answer = object ? source.input->metadata_only || !object->content.is_null()
                                : source.cache->keeps_all() && source.input->kind;
  return is_answer ? seen(kind, key, std::move(object)) : fetch(kind, key);
}

Context::Objects CallContext::list_objects(const resource::Type& type, std::string_view ns) {
  KEELSON_LET(source, cached_source_of(type));
  follow(*source.input, {}, {std::string(source.cache->kind()->namespaced ? ns : ""), {}});
  return seen(*source.input, source.cache->list(ns));
}

Context::Objects CallContext::find_objects(const resource::Type* type, std::string_view index,
                                           std::string_view value, size_t limit) {
  std::vector<Source> sources;
  if (type != nullptr) {
    KEELSON_LET(source, cached_source_of(*type));
    sources.push_back(source);
  } else {
    for (const Input& input : binding_.setup().inputs) {
      if (index != owner_index && !input.indexes.contains(std::string(index))) continue;
      const Informers::Caches caches = services_.informers.caches_of(input);
      for (const Cache* cache : *caches) sources.push_back({&input, &view_of(*cache, overlay_)});
    }
  }
  std::vector<ObjectPtr> all;
  for (const auto& [input, cache] : sources) {
    follow(*input, index, {{}, std::string(value)});
    KEELSON_LET(found, cache->find(*input, index, value, limit - all.size()));
    std::ranges::move(seen(*input, std::move(found)), std::back_inserter(all));
  }
  return all;
}

Context::Objects CallContext::owned_objects(const resource::Type& type) {
  if (subject_ == nullptr) return fail(Code::failed_precondition, "a sweep has no object");
  KEELSON_LET(found, find_objects(&type, owner_index, subject_->metadata.uid, no_limit));
  // A reference from another namespace counts for nothing.
  std::erase_if(found, [&](const ObjectPtr& object) {
    return subject_->kind->namespaced && object->metadata.ns != subject_->metadata.ns;
  });
  return std::move(found);
}

Result<ObjectPtr> CallContext::fetch(const KindPtr& kind, const Key& key) {
  if (overlay_ != nullptr) {
    const auto& changed = overlay_->changed(kind->type);
    if (const auto found = changed.find(key); found != changed.end()) return found->second;
  }
  auto json = services_.client.find({kind->type, key.ns, key.name});
  if (!json) return fail(json.error());
  if (!*json) return seen(kind, key, nullptr);
  KEELSON_LET(object, Object::from_json(kind, std::move(**json)));
  return seen(kind, key, std::make_shared<const Object>(std::move(object)));
}

Context::Objects CallContext::fetch_metadata(const KindPtr& kind, std::string_view ns) {
  const auto* changed = overlay_ != nullptr ? &overlay_->changed(kind->type) : nullptr;
  std::vector<ObjectPtr> found;
  KEELSON_TRY(list_each(services_.client, kind, {.ns = std::string(ns)}, Detail::metadata,
                        [&](Object object) {
                          if (changed != nullptr && changed->contains(object.metadata.key()))
                            return;
                          found.push_back(std::make_shared<const Object>(std::move(object)));
                        }));
  if (changed == nullptr) return found;
  for (const auto& [key, object] : *changed) {
    if (object && (ns.empty() || key.ns == ns)) found.push_back(object);
  }
  return found;
}

Result<std::optional<Json>> CallContext::fetch_scale(const KindPtr& kind, const Key& key) {
  auto scale = services_.client.get({kind->type, key.ns, key.name}, resource::Subresource::scale);
  if (scale) return std::make_optional(std::move(*scale));
  if (scale.error().reason == resource::Reason::not_found) return std::nullopt;
  return fail(scale.error());
}

std::shared_ptr<const std::vector<KindPtr>> CallContext::kinds() {
  return services_.informers.kinds();
}

Result<> CallContext::catch_up() {
  // A preview has caught up already.
  return overlay_ != nullptr ? Result<>() : services_.informers.catch_up(time_left());
}

}  // namespace keelson::controllers
