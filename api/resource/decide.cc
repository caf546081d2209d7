#include "api/resource/decide.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "api/patch/apply.h"
#include "api/patch/patch.h"
#include "api/resource/codec.h"
#include "api/resource/rules.h"
#include "api/resource/scale.h"
#include "api/resource/wire.h"
#include "api/schema/metadata.h"

namespace keelson::resource {
namespace {

constexpr std::size_t max_unknown_fields_named = 100;
constexpr std::string_view stale_version =
    "the object has been modified; please apply your changes to the latest version and try again";

Reply<> normalise_value(Json& value, std::size_t depth) {
  if (value.is_structured()) {
    if (depth >= max_nesting) {
      return refuse(Reason::bad_request,
                    fmt::format("the body nests more than {} levels deep", max_nesting));
    }
    for (Json& child : value) KEELSON_TRY(normalise_value(child, depth + 1));
  } else if (value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX) {
    value = value.get<double>();
  } else if (value.is_number_float()) {
    const double number = value.get<double>();
    if (!std::isfinite(number)) return refuse(Reason::bad_request, "a number is not finite");
    if (std::abs(number) <= 0x1p53 && number == std::trunc(number)) {
      value = static_cast<std::int64_t>(number);
    }
  }
  return {};
}

// Makes `to` agree with `from` about one member, or its absence.
void copy_member(const Json& from, Json& to, const char* name) {
  if (const Json& value = member(from, name); value.is_null()) {
    to.erase(name);
  } else {
    to[name] = value;
  }
}

// Makes `to` agree with `from` about all members but these.
void copy_other_members(const Json& from, Json& to, std::initializer_list<std::string_view> kept) {
  const auto is_kept = [&](std::string_view name) { return std::ranges::count(kept, name) > 0; };
  std::erase_if(to.get_ref<Json::object_t&>(), [&](const auto& entry) {
    return is_kept(entry.first) ? entry.second.is_null() : !from.contains(entry.first);
  });
  for (const auto& [name, value] : from.get_ref<const Json::object_t&>()) {
    if (!is_kept(name)) to[name] = value;
  }
}

// Takes one write from what the client sent to what is stored.
class Decider {
 public:
  Decider(const Write& write, const Situation& at)
      : write_(write), at_(at), kind_(at.kind), rules_(*at.kind.rules) {}

  Reply<Decision> run() {
    KEELSON_TRY(check_stated_preconditions());
    if (write_.verb == Verb::remove) return decide_removal(write_, at_);

    KEELSON_LET(object, proposal());
    KEELSON_TRY(admit(object));
    KEELSON_TRY(take_preconditions(object));
    keep_within_reach(object);
    if (write_.verb != Verb::apply) record_ownership(object);
    if (rules_.prepare) rules_.prepare(object, old(), write_.subresource, at_.now);
    set_server_metadata(object);
    KEELSON_TRY(validate(object));
    // A create drops the status that was sent, and with it the schema's default for one.
    if (kind_.info.has_status && !object.contains("status")) kind_.schema.apply_defaults(object);

    if (write_.verb == Verb::create && at_.current) return already_exists(at_.ref);
    if (!old()) return Decision{Effect::created, std::move(object), std::move(warnings_)};
    if (patch::same_but_for_times(*old(), object)) {
      return Decision{Effect::unchanged, *old(), std::move(warnings_)};
    }
    const Effect effect = is_finalized(kind_, object) ? Effect::deleted : Effect::updated;
    return Decision{effect, std::move(object), std::move(warnings_)};
  }

 private:
  [[nodiscard]] const Json* old() const {
    return write_.verb == Verb::create ? nullptr : at_.current;
  }

  [[nodiscard]] bool is_patch() const {
    return write_.verb != Verb::create && write_.verb != Verb::update;
  }

  [[nodiscard]] patch::Writer writer() const {
    patch::Writer writer{write_.manager, kind_.api_version, wire::name_of(write_.subresource),
                         at_.now};
    if (write_.subresource == Subresource::status) {
      writer.reach = patch::Reach::only_status;
    } else if (kind_.info.has_status) {
      writer.reach = patch::Reach::all_but_status;
    }
    return writer;
  }

  [[nodiscard]] tl::unexpected<Status> invalid_object(std::vector<Cause> causes) const {
    return invalid(kind_.info.type.group, kind_.info.kind, at_.ref.name, std::move(causes));
  }

  [[nodiscard]] tl::unexpected<Status> undecodable_object(std::string_view why) const {
    return refuse(Reason::bad_request,
                  fmt::format(R"({0} in version "{1}" cannot be handled as a {0}: {2})",
                              kind_.info.kind, kind_.info.type.version, why));
  }

  [[nodiscard]] tl::unexpected<Status> undecodable_object(const Cause& cause) const {
    Status status = undecodable_object(schema::describe({cause})).value();
    status.causes.push_back(cause);
    return fail(std::move(status));
  }

  [[nodiscard]] Reply<> check_stated_preconditions() const {
    if (write_.verb == Verb::create) return {};
    if (write_.if_version && *write_.if_version != at_.version) {
      return conflict(at_.ref, stale_version);
    }
    return check_uid(write_.if_uid);
  }

  [[nodiscard]] Reply<> check_uid(std::string_view wanted) const {
    const std::string_view actual = at_.current ? uid_of(*at_.current) : "";
    if (wanted.empty() || wanted == actual) return {};
    return conflict(at_.ref, fmt::format("Precondition failed: UID in precondition: {}, UID in "
                                         "object meta: {}",
                                         wanted, actual));
  }

  // The whole object as the client would have it.
  Reply<Json> proposal() {
    if (write_.verb == Verb::apply) return applied();
    const bool scale = write_.subresource == Subresource::scale;
    if (!is_patch() && !scale) return {tl::in_place, write_.body};

    Json object = *at_.current;
    if (!scale) return patched(std::move(object));
    KEELSON_LET(wanted, is_patch() ? patched(scale_of(kind_, object))
                                   : Reply<Json>(tl::in_place, write_.body));
    KEELSON_TRY(set_scale(kind_, wanted, object));
    return {tl::in_place, std::move(object)};
  }

  [[nodiscard]] Reply<Json> patched(Json target) const {
    set_resource_version(target, at_.version);
    patch::Patched<void> outcome;
    if (write_.verb == Verb::json_patch) {
      outcome = patch::json_patch(target, write_.body);
    } else if (!write_.body.is_object()) {
      return refuse(Reason::bad_request, "the patch must be a JSON object");
    } else if (write_.verb == Verb::merge_patch) {
      patch::merge_patch(target, write_.body);
    } else {
      outcome = patch::strategic_patch(target, write_.body, kind_.schema);
    }
    if (!outcome) return refused_patch(std::move(outcome.error()));
    return {tl::in_place, std::move(target)};
  }

  [[nodiscard]] Reply<Json> applied() const {
    Json config = write_.body;
    if (write_.subresource == Subresource::scale) {
      config = Json::object();
      KEELSON_TRY(set_scale(kind_, write_.body, config));
    }
    KEELSON_TRY(identify(config));
    auto merged = patch::apply(kind_.schema, old(), std::move(config), writer(), write_.force);
    if (!merged) return refused_patch(std::move(merged.error()));
    // These are preconditions, whatever the merge makes of them.
    for (const char* field : {"uid", "resourceVersion"}) {
      copy_member(member(write_.body, "metadata"), (*merged)["metadata"], field);
    }
    return {tl::in_place, std::move(*merged)};
  }

  [[nodiscard]] tl::unexpected<Status> refused_patch(patch::Refusal refusal) const {
    using enum patch::Refusal::Kind;
    if (refusal.kind == failed) {
      if (refusal.causes.empty()) {
        refusal.causes.push_back(schema::invalid_unshown("patch", refusal.message));
      }
      return invalid_object(std::move(refusal.causes));
    }
    Status status(refusal.kind == malformed   ? Reason::bad_request
                  : refusal.kind == too_large ? Reason::too_large
                                              : Reason::conflict,
                  std::move(refusal.message));
    status.causes = std::move(refusal.causes);
    return fail(std::move(status));
  }

  // Checks that the object is the one that the write names, and fills in what it leaves out.
  [[nodiscard]] Reply<> identify(Json& object) const {
    if (!object.is_object()) return undecodable_object("it must be a JSON object");
    Json& metadata = object["metadata"];
    if (metadata.is_null()) metadata = Json::object();
    if (const auto mistyped = schema::find_mistyped_metadata(metadata)) {
      return undecodable_object(*mistyped);
    }
    KEELSON_TRY(expect(object["apiVersion"], kind_.api_version, "API version"));
    if (Json& kind = object["kind"]; !expect(kind, kind_.info.kind, "kind")) {
      const Cause cause = schema::invalid("kind", kind, "must be " + kind_.info.kind);
      return rules_.typed ? undecodable_object(cause) : invalid_object({cause});
    }
    KEELSON_TRY(expect(metadata["name"], at_.ref.name, "name"));
    if (kind_.info.namespaced) {
      KEELSON_TRY(expect(metadata["namespace"], at_.ref.ns, "namespace"));
    } else {
      metadata.erase("namespace");
    }
    return rules_.convert ? rules_.convert(object) : Reply<>();
  }

  static Reply<> expect(Json& value, const std::string& expected, std::string_view what) {
    if (value.is_null() || (value.is_string() && text_of(value).empty())) value = expected;
    if (value.is_string() && text_of(value) == expected) return {};
    return refuse(
        Reason::bad_request,
        fmt::format(R"(the {0} of the object ({1}) does not match the {0} of the request ("{2}"))",
                    what, to_text(value), expected));
  }

  Reply<> admit(Json& object) {
    KEELSON_TRY(identify(object));
    KEELSON_TRY(report_unknown(kind_.schema.prune(object)));
    object["metadata"].erase("selfLink");
    kind_.schema.apply_defaults(object);
    if (rules_.set_defaults) rules_.set_defaults(object);
    return {};
  }

  Reply<> report_unknown(std::vector<std::string> fields) {
    if (fields.empty() || write_.unknown_fields == UnknownFields::ignore) return {};
    fields.resize(std::min(fields.size(), max_unknown_fields_named));
    for (const std::string& field : fields) warnings_.push_back("unknown field " + to_text(field));
    if (write_.unknown_fields == UnknownFields::warn) return {};
    const std::string why = fmt::format("strict decoding error: {}", fmt::join(warnings_, ", "));
    return is_patch() ? invalid_object({schema::invalid_unshown("patch", why)})
                      : undecodable_object(why);
  }

  // Checks the uid and resourceVersion in the object, and removes the latter.
  [[nodiscard]] Reply<> take_preconditions(Json& object) const {
    const Json text = member(object, "metadata", "resourceVersion");
    object["metadata"].erase("resourceVersion");
    const std::optional<Revision> version = parse_version(text_of(text));
    if (!version) {
      return invalid_object(
          {schema::invalid("metadata.resourceVersion", text, "must be a number")});
    }
    if (write_.verb == Verb::create) {
      if (!*version) return {};
      return refuse(Reason::bad_request,
                    "resourceVersion should not be set on objects to be created");
    }
    // A patch that names another uid is an attempt to change it, which validate() refuses.
    if (!is_patch() || !old()) KEELSON_TRY(check_uid(uid_of(object)));
    if (!old()) return {};
    if (*version && *version != at_.version) return conflict(at_.ref, stale_version);
    if (!*version && write_.needs_version && !write_.if_version) {
      return invalid_object(
          {schema::invalid("metadata.resourceVersion", 0, "must be specified for an update")});
    }
    return {};
  }

  // A subresource changes only its own part, and nothing else changes that part.
  void keep_within_reach(Json& object) const {
    const Subresource part = write_.subresource;
    if (part == Subresource::status || part == Subresource::finalize) {
      copy_other_members(*old(), object,
                         {"metadata", part == Subresource::status ? "status" : "spec"});
      copy_other_members(member(*old(), "metadata"), object["metadata"], {"managedFields"});
    } else if (kind_.info.has_status) {
      static const Json nothing;
      copy_member(old() ? *old() : nothing, object, "status");
    }
  }

  void record_ownership(Json& object) const {
    if (old() || rules_.blank.empty()) {
      return patch::record_update(kind_.schema, old(), object, writer());
    }
    const Json blank = Json::parse(rules_.blank);
    patch::record_update(kind_.schema, &blank, object, writer());
  }

  void set_server_metadata(Json& object) const {
    Json& metadata = object["metadata"];
    if (!old()) {
      for (const char* field : {"deletionTimestamp", "deletionGracePeriodSeconds", "generation"}) {
        metadata.erase(field);
      }
      metadata["uid"] = at_.new_uid;
      metadata["creationTimestamp"] = at_.now;
      if (rules_.has_generation) metadata["generation"] = 1;
      return;
    }
    const Json& before = member(*old(), "metadata");
    copy_member(before, metadata, "creationTimestamp");
    copy_member(before, metadata, "generation");
    if (!metadata.contains("uid")) copy_member(before, metadata, "uid");
    if (is_being_deleted(*old())) {
      copy_member(before, metadata, "deletionTimestamp");
      copy_member(before, metadata, "deletionGracePeriodSeconds");
    }
    if (rules_.has_generation && (adds_to_spec(object, *old()) || adds_to_spec(*old(), object))) {
      metadata["generation"] = before.value("generation", std::int64_t{0}) + 1;
    }
  }

  // Whether `object` has something, outside metadata and a separate status, that `other` lacks.
  [[nodiscard]] bool adds_to_spec(const Json& object, const Json& other) const {
    return std::ranges::any_of(object.get_ref<const Json::object_t&>(), [&](const auto& entry) {
      const auto& [name, value] = entry;
      if (name == "metadata" || (name == "status" && kind_.info.has_status)) return false;
      return !other.contains(name) || value != other[name];
    });
  }

  [[nodiscard]] Reply<> validate(const Json& object) const {
    std::vector<Cause> causes = validate_metadata(object);
    const auto add = [&](const std::vector<Cause>& more) {
      causes.insert(causes.end(), more.begin(), more.end());
    };
    const std::vector<Cause> against_schema = kind_.schema.validate(object, old());
    if (rules_.typed) {
      const auto mistyped =
          std::ranges::find(against_schema, "FieldValueTypeInvalid", &Cause::reason);
      if (mistyped != against_schema.end()) return undecodable_object(*mistyped);
    }
    add(against_schema);
    if (kind_.scale) add(validate_replicas(kind_, object));
    if (rules_.validate && against_schema.empty()) add(rules_.validate(object, old()));
    if (!causes.empty()) return invalid_object(std::move(causes));
    return {};
  }

  [[nodiscard]] std::vector<Cause> validate_metadata(const Json& object) const {
    const Json& metadata = member(object, "metadata");
    std::vector<Cause> causes = schema::validate_metadata(metadata, rules_.name_rule);
    if (at_.ref.name.empty()) {
      causes.push_back(schema::required("metadata.name", "name or generateName is required"));
    }
    if (!old()) return causes;
    const Json& before = member(*old(), "metadata");
    for (const char* field : {"uid", "deletionTimestamp", "deletionGracePeriodSeconds"}) {
      if (member(metadata, field) == member(before, field)) continue;
      causes.push_back(schema::invalid(fmt::format("metadata.{}", field), member(metadata, field),
                                       "field is immutable"));
    }
    if (!is_being_deleted(*old())) return causes;
    std::set<std::string_view> added;
    for (const Json& name : member(metadata, "finalizers")) added.insert(text_of(name));
    for (const Json& name : member(before, "finalizers")) added.erase(text_of(name));
    if (!added.empty()) {
      causes.push_back(schema::forbidden(
          "metadata.finalizers",
          fmt::format(R"(no new finalizers can be added if the object is being deleted, )"
                      R"(found new finalizers []string{{"{}"}})",
                      fmt::join(added, R"(", ")"))));
    }
    return causes;
  }

  const Write& write_;
  const Situation& at_;
  const Kind& kind_;
  const Rules& rules_;
  std::vector<std::string> warnings_;
};

}  // namespace

Reply<> normalise_body(Json& body) { return normalise_value(body, 0); }

Reply<Decision> decide(const Write& write, const Situation& at) { return Decider(write, at).run(); }

}  // namespace keelson::resource
