#include "api/resource/write.h"

namespace keelson::resource {
namespace {

Write write_of_object(Verb verb, const Type& type, Json object) {
  return {.verb = verb, .ref = ref_to(type, object), .body = std::move(object)};
}

}  // namespace

Write Write::create(const Type& type, Json object) {
  return write_of_object(Verb::create, type, std::move(object));
}

Write Write::update(const Type& type, Json object) {
  return write_of_object(Verb::update, type, std::move(object));
}

Write Write::update_status(const Type& type, Json object) {
  Write write = update(type, std::move(object));
  write.subresource = Subresource::status;
  return write;
}

Write Write::apply(const Type& type, Json config, std::string manager, bool force) {
  Write write = write_of_object(Verb::apply, type, std::move(config));
  write.manager = std::move(manager);
  write.force = force;
  return write;
}

Write Write::patch(Ref ref, Json merge_patch, Subresource subresource) {
  return {.verb = Verb::merge_patch,
          .ref = std::move(ref),
          .body = std::move(merge_patch),
          .subresource = subresource};
}

Write Write::remove(Ref ref, std::optional<Propagation> propagation) {
  return {.verb = Verb::remove, .ref = std::move(ref), .propagation = propagation};
}

Guard Guard::unchanged(const Type& type, const Json& object) {
  return {.ref = ref_to(type, object), .version = resource_version_of(object)};
}

Guard Guard::absent(Ref ref) { return {.ref = std::move(ref), .version = Revision{}}; }

}  // namespace keelson::resource
