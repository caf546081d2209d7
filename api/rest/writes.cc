// Creates, updates, patches, deletes and commits. No thread waits for the sync of one object.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <latch>

#include "api/resource/codec.h"
#include "api/resource/rules.h"
#include "api/resource/wire.h"
#include "api/rest/body.h"
#include "api/rest/call.h"

namespace keelson::rest {
namespace {

using resource::Change;
using resource::Effect;
using resource::Verb;
using resource::Wanted;
using resource::Write;

struct PatchType {
  std::string_view media_type;
  Verb verb;
  std::string_view syntax;
};
constexpr auto patch_types = std::to_array<PatchType>({
    {"application/json-patch+json", Verb::json_patch, "application/json"},
    {"application/merge-patch+json", Verb::merge_patch, "application/json"},
    {"application/strategic-merge-patch+json", Verb::strategic_patch, "application/json"},
    {"application/apply-patch+yaml", Verb::apply, "application/yaml"},
});

// A write as one request asks for it.
struct Asked {
  Write write;
  bool dry_run = false;
  std::vector<std::string> warnings = {};
};

Reply<bool> is_dry_run(const Json& values, std::string_view options) {
  for (const Json& value : values) {
    if (value != "All")
      return invalid_parameter(options, schema::unsupported("dryRun", value, {"All"}));
  }
  return !values.empty();
}

// The program's name in User-Agent, unless the query gives one.
std::string manager_of(const Call& call, Verb verb) {
  constexpr std::size_t max_bytes = 128;
  const std::string_view named = call.query.text("fieldManager");
  if (!named.empty() || verb == Verb::apply) return std::string(named);
  const std::string_view agent = call.request().headers.get("user-agent");
  std::string manager(agent.substr(0, std::min(agent.find('/'), max_bytes)));
  std::erase_if(manager, [](unsigned char c) { return !absl::ascii_isprint(c); });
  return manager;
}

Reply<> take_body(const Call& call, Asked& asked) {
  const std::string media_type = media_type_of(call.request());
  std::string_view syntax = media_type;
  Write& write = asked.write;
  if (call.request().method == "PATCH") {
    const auto* const type = std::ranges::find(patch_types, media_type, &PatchType::media_type);
    if (type == patch_types.end()) return resource::unknown_patch_type();
    write.verb = type->verb;
    syntax = type->syntax;
  }
  KEELSON_LET(body, parse_body(syntax, call.body));
  write.body = std::move(body.value);
  if (write.unknown_fields == resource::UnknownFields::ignore) return {};
  for (const std::string& field : body.duplicate_fields) {
    asked.warnings.push_back("duplicate field " + resource::to_text(field));
    if (write.unknown_fields == resource::UnknownFields::refuse) {
      return resource::refuse(Reason::bad_request,
                              "strict decoding error: " + asked.warnings.back());
    }
  }
  return {};
}

Reply<Asked> asked_write(const Call& call) {
  const std::string& method = call.request().method;
  const std::string_view options = method == "POST"  ? "CreateOptions"
                                   : method == "PUT" ? "UpdateOptions"
                                                     : "PatchOptions";
  Asked asked{{.verb = method == "POST" ? Verb::create : Verb::update,
               .ref = call.ref,
               .subresource = call.part,
               .force = method == "PATCH" && call.query.flag("force"),
               .needs_version = method == "PUT" && call.part != resource::Subresource::scale &&
                                call.kind().rules->put_needs_version}};
  if (const std::string_view name = call.query.text("fieldValidation"); !name.empty()) {
    const auto validation = resource::wire::parse_field_validation(name);
    if (!validation) {
      return invalid_parameter(
          options, schema::unsupported("fieldValidation", name, {"", "Ignore", "Strict", "Warn"}));
    }
    asked.write.unknown_fields = *validation;
  }
  if (call.query.has("dryRun")) {
    KEELSON_LET(dry_run, is_dry_run(call.query.all("dryRun"), options));
    asked.dry_run = dry_run;
  }
  KEELSON_TRY(take_body(call, asked));
  asked.write.manager = manager_of(call, asked.write.verb);
  return asked;
}

// The DeleteOptions of the body, completed from the query.
Reply<Json> delete_options(const Call& call) {
  Json options = Json::object();
  if (!call.body.empty()) {
    KEELSON_LET(body, parse_body(media_type_of(call.request()), call.body));
    if (!body.value.is_null()) options = std::move(body.value);
  }
  // A precondition that cannot be read must stop the delete.
  const Json& preconditions = resource::member(options, "preconditions");
  const bool readable =
      options.is_object() && (preconditions.is_null() || preconditions.is_object()) &&
      std::all_of(preconditions.begin(), preconditions.end(),
                  [](const Json& value) { return value.is_string() || value.is_null(); });
  if (!readable) return resource::refuse(Reason::bad_request, "the body must be a DeleteOptions");

  const Query& query = call.query;
  const auto complete = [&](const char* name, Json value) {
    if (query.has(name) && resource::member(options, name).empty())
      options[name] = std::move(value);
  };
  complete("dryRun", query.all("dryRun"));
  complete("propagationPolicy", query.text("propagationPolicy"));
  complete("orphanDependents", query.flag("orphanDependents"));
  return {tl::in_place, std::move(options)};
}

Reply<Asked> asked_delete(const Call& call) {
  using resource::member;
  using resource::text_of;
  KEELSON_LET(options, delete_options(call));
  KEELSON_LET(dry_run, is_dry_run(member(options, "dryRun"), "DeleteOptions"));
  Asked asked{Write::remove(call.ref), dry_run};
  Write& write = asked.write;

  const Json& policy = member(options, "propagationPolicy");
  const Json& orphan = member(options, "orphanDependents");
  if (!policy.is_null()) {
    write.propagation = resource::wire::parse_propagation(text_of(policy));
    if (!write.propagation) {
      return invalid_parameter(
          "DeleteOptions",
          schema::unsupported("propagationPolicy", policy, {"Foreground", "Background", "Orphan"}));
    }
  }
  if (!orphan.is_null()) {
    if (!policy.is_null() || !orphan.is_boolean()) {
      return invalid_parameter(
          "DeleteOptions", schema::invalid("orphanDependents", orphan,
                                           "must be a boolean, and not beside propagationPolicy"));
    }
    write.propagation =
        orphan == true ? resource::Propagation::orphan : resource::Propagation::background;
  }

  write.if_uid = text_of(member(options, "preconditions", "uid"));
  if (const Json& version = member(options, "preconditions", "resourceVersion");
      !version.is_null()) {
    write.if_version = resource::parse_version(text_of(version)).value_or(Revision{});
  }
  return asked;
}

resource::Commit commit_of(Write write, bool dry_run) {
  resource::Commit commit{.dry_run = dry_run};
  commit.writes.push_back(std::move(write));
  return commit;
}

Json deletion_status(const resource::Type& type, const Json& object) {
  Json details = {{"name", resource::name_of(object)},
                  {"kind", type.plural},
                  {"uid", resource::uid_of(object)}};
  if (!type.group.empty()) details["group"] = type.group;
  return {{"kind", "Status"},
          {"apiVersion", "v1"},
          {"metadata", Json::object()},
          {"status", "Success"},
          {"details", std::move(details)}};
}

// What the reply to a write needs to know of its request.
struct WriteReply {
  bool is_delete;
  resource::Shape shape;
  resource::WallTime now;
  std::vector<std::string> warnings;

  Reply<net::Response> make(Reply<std::vector<Change>> changes) {
    if (!changes) {
      changes.error().write_index = -1;
      return fail(std::move(changes.error()));
    }
    Change& change = changes->front();
    warnings.insert(warnings.end(), change.warnings.begin(), change.warnings.end());
    const int code = change.effect == Effect::created ? 201 : 200;
    const bool gone = is_delete && change.effect == Effect::deleted;
    std::string text;
    if (gone || change.part == resource::Subresource::scale) {
      const resource::Type& type = change.kind->info.type;
      KEELSON_LET(written, std::move(change).to_written());
      text = resource::to_text(gone ? deletion_status(type, written.object) : written.object);
    } else {
      const resource::Renderer renderer{*change.kind, shape, now};
      KEELSON_TRY(renderer.single(change.stored, change.revision, text));
    }
    return reply_with(code, std::move(text), warnings);
  }
};

void submit_write(const Service& service, const Call& call, Asked asked) {
  WriteReply reply{asked.write.verb == Verb::remove, accepted_shape(call.request(), call.query),
                   service.engine.now(), std::move(asked.warnings)};
  const bool sends_stored_text = !reply.is_delete && call.part != resource::Subresource::scale;
  service.engine.commit(
      call.caller, commit_of(std::move(asked.write), asked.dry_run),
      sends_stored_text ? Wanted::text : Wanted::json,
      [exchange = call.exchange,
       reply = std::move(reply)](Reply<std::vector<Change>> changes) mutable {
        Reply<net::Response> response = reply.make(std::move(changes));
        exchange->respond(response ? std::move(*response) : status_response(response.error()));
      });
}

// Deletes each on its own, as Kubernetes does, but with all of them in flight together.
Reply<> delete_each(const Service& service, const Call& call, const Asked& asked,
                    const std::vector<Entry>& entries) {
  std::vector<Reply<std::vector<Change>>> results(entries.size());
  const auto pending = std::make_shared<std::latch>(entries.size());
  for (std::size_t index = 0; index < entries.size(); ++index) {
    Write write = asked.write;
    write.ref = resource::ref_of_key(call.kind(), entries[index].key);
    service.engine.commit(call.caller, commit_of(std::move(write), asked.dry_run), Wanted::text,
                          [&result = results[index], pending](Reply<std::vector<Change>> changes) {
                            result = std::move(changes);
                            pending->count_down();
                          });
  }
  pending->wait();
  for (const auto& result : results) {
    if (!result && result.error().reason != Reason::not_found) return fail(result.error());
  }
  return {};
}

}  // namespace

Reply<> answer_write(const Service& service, const Call& call) {
  KEELSON_LET(asked, asked_write(call));
  submit_write(service, call, std::move(asked));
  return {};
}

Reply<> answer_delete(const Service& service, const Call& call) {
  KEELSON_LET(asked, asked_delete(call));
  submit_write(service, call, std::move(asked));
  return {};
}

Reply<> answer_delete_collection(const Service& service, const Call& call) {
  KEELSON_LET(asked, asked_delete(call));
  KEELSON_LET(limit, call.query.count("limit"));
  KEELSON_LET(scan,
              service.engine.list(call.caller, call.served.kind, call.selection(),
                                  {.limit = static_cast<std::size_t>(limit),
                                   .continue_token = std::string(call.query.text("continue"))}));
  const resource::Renderer renderer{call.kind(), accepted_shape(call.request(), call.query),
                                    service.engine.now()};
  std::string text;
  renderer.list_start(text);
  bool has_items = false;
  while (!scan.done()) {
    KEELSON_LET(entries, scan.next());
    KEELSON_TRY(delete_each(service, call, asked, entries));
    for (const Entry& entry : entries) {
      if (std::exchange(has_items, true)) text += ',';
      KEELSON_TRY(renderer.item(entry.value, entry.mod_revision, text));
    }
  }
  resource::Renderer::list_end(scan.meta(), text);
  call.exchange->respond(reply_to_read(call.kind(), std::move(text)));
  return {};
}

Reply<resource::Commit> parse_commit(std::string_view body) {
  constexpr std::size_t levels_above_a_body = 3;
  KEELSON_LET(parsed, parse_json(body, resource::max_nesting + levels_above_a_body));
  return resource::wire::decode_commit(std::move(parsed.value));
}

void respond_to_commit(net::WorkerPool& workers, const net::ExchangePtr& exchange,
                       absl::AnyInvocable<Reply<std::vector<resource::Written>>()> results) {
  const bool queued = workers.submit([exchange, results = std::move(results)]() mutable {
    auto written = results();
    exchange->respond(written ? json_response(200, resource::wire::encode(std::move(*written)))
                              : status_response(written.error()));
  });
  if (queued) return;
  exchange->respond(status_response(
      {Reason::unavailable, "the server is too busy to say whether the commit took effect"}));
}

Reply<> answer_commit(const Service& service, const Call& call) {
  KEELSON_LET(commit, parse_commit(call.body));
  service.engine.commit(
      call.caller, std::move(commit), Wanted::json,
      [exchange = call.exchange, workers = service.workers](Reply<std::vector<Change>> changes) {
        respond_to_commit(*workers, exchange, [changes = std::move(changes)]() mutable {
          return resource::to_written(std::move(changes));
        });
      });
  return {};
}

}  // namespace keelson::rest
