#include "tools/node/actions.h"

#include <absl/strings/str_join.h>

#include <thread>

#include "api/access/access.h"
#include "controllers/node/kind.h"
#include "tools/client/output.h"
#include "tools/client/session.h"

namespace keelson::cli {
namespace {

using controllers::find_condition;
using node::NodeObject;

resource::Ref node_ref(const std::string& name) {
  return {controllers::type_of<node::Node>(), {}, name};
}

resource::Reply<std::optional<NodeObject>> find_node(const Session& session,
                                                     const std::string& name) {
  KEELSON_LET(found, session.client->find(node_ref(name)));
  if (!found) return std::nullopt;
  KEELSON_LET(object, controllers::decode<node::Node>(std::move(*found)));
  return std::move(object);
}

Result<NodeObject> get_node(const Session& session, const std::string& name) {
  KEELSON_LET(found, find_node(session, name));
  if (found) return std::move(*found);
  return fail(Code::not_found, "there is no node named {:?}; see `keelson node list`", name);
}

Result<NodeObject> change_spec(const Session& session, const std::string& name, const Json& spec) {
  KEELSON_TRY(get_node(session, name));
  KEELSON_LET(changed, session.client->patch(node_ref(name), {{"spec", spec}}));
  return controllers::decode<node::Node>(std::move(changed));
}

bool node_holds(const NodeObject& node, std::string_view type) {
  const controllers::Condition* condition = find_condition(node.conditions, type);
  return condition != nullptr && condition->status == controllers::Condition::Status::yes;
}

std::string node_state(const NodeObject& node) {
  const controllers::Condition* ready = find_condition(node.conditions, node::ready_condition);
  std::string state = node_holds(node, node::ready_condition) ? "Ready"
                      : ready != nullptr                      ? ready->reason
                                                              : "New";
  if (node.spec.drain || node.deleting()) {
    state += node_holds(node, node::drained_condition) ? ",Drained" : ",Draining";
  } else if (node.spec.cordoned) {
    state += ",Cordoned";
  }
  return state;
}

Columns::Row node_row(const NodeObject& node) {
  constexpr double millis_in_core = 1000;
  constexpr int mebibyte_bits = 20;
  const node::Resources& used = node.status.requested;
  const node::Resources& all = node.status.capacity;
  node::Labels labels = node.metadata.labels;
  labels.erase(node::name_label);
  return {
      node.metadata.name,
      node_state(node),
      node.status.address,
      std::to_string(node.status.processes),
      fmt::format("{:g}/{:g}", static_cast<double>(used.cpu_millis) / millis_in_core,
                  static_cast<double>(all.cpu_millis) / millis_in_core),
      fmt::format("{}/{}Mi", used.memory_bytes >> mebibyte_bits, all.memory_bytes >> mebibyte_bits),
      absl::StrJoin(labels, ",", absl::PairFormatter("="))};
}

// Waits until the node is drained, or gone. It rides out a restart of the server.
Result<> await_drained(const Session& session, const NodeFlags& flags, bool until_gone) {
  constexpr std::chrono::milliseconds pause{100};
  const auto deadline = std::chrono::steady_clock::now() + flags.timeout;
  for (std::string said;; std::this_thread::sleep_for(pause)) {
    const auto found = find_node(session, flags.name);
    if (found && !*found) return {};
    if (!found && found.error().reason != resource::Reason::unavailable)
      return fail(Error(found.error()));
    std::string why = found ? "the server has yet to report" : found.error().message;
    if (found) {
      const NodeObject& node = **found;
      if (!node.spec.drain && !node.deleting())
        return fail(Code::cancelled, "someone has called the drain off");
      const controllers::Condition* drained =
          find_condition(node.conditions, node::drained_condition);
      if (drained != nullptr && drained->observed_generation == node.metadata.generation) {
        if (!until_gone && node_holds(node, node::drained_condition)) return {};
        why = drained->message;
        if (drained->reason == node::stuck_reason) {
          return fail(Code::failed_precondition,
                      "node {} is not empty: {}. What can move still does", flags.name,
                      escaped(why));
        }
        if (!why.empty() && said != why) note(fmt::format("waiting: {}", escaped(said = why)));
      }
    }
    if (std::chrono::steady_clock::now() > deadline) {
      return fail(Code::timeout, "node {} is still being drained after {} s: {}", flags.name,
                  flags.timeout.count(), escaped(why));
    }
  }
}

Result<int> report_node(const NodeFlags& flags, std::string_view what) {
  print(flags.output.empty()
            ? fmt::format("node/{} {}\n", escaped(flags.name), what)
            : to_document({{"name", flags.name}, {"outcome", what}}, flags.output));
  return 0;
}

}  // namespace

Result<int> run_node_token(const NodeFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_LET(existing, find_node(session, flags.name));
  if (existing && existing->status.holds_store) {
    return fail(Code::already_exists, "{} is the server's own node; choose another name",
                flags.name);
  }
  KEELSON_LET(made,
              session.connection->post(
                  std::string(access::tokens_path),
                  {{"name", flags.name}, {"role", "node"}, {"ttlSeconds", flags.ttl.count()}}));
  if (!flags.output.empty()) {
    print(to_document(made, flags.output));
    return 0;
  }
  const auto text_at = [&](const char* name) {
    return resource::text_of(resource::member(made, name));
  };
  print(fmt::format("{}\n", text_at("token")));
  KEELSON_TRY(flush_output());
  note(fmt::format("It lets one machine join as {}, until {}. On that machine, run:", flags.name,
                   text_at("expires")));
  note("  keelson agent --data-dir DIR --server HOST:PORT --token TOKEN");
  if (!made.contains("server")) note("The server needs a --listen address first.");
  return 0;
}

Result<int> run_node_list(const NodeFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_LET(list, session.client->list(controllers::type_of<node::Node>()));
  if (!flags.output.empty()) {
    print(
        to_document({{"apiVersion", "v1"}, {"kind", "List"}, {"items", list.items}}, flags.output));
    return 0;
  }
  std::vector<Columns::Row> rows = {
      {"NAME", "STATE", "ADDRESS", "PROCESSES", "CPU", "MEMORY", "LABELS"}};
  for (Json& item : list.items) {
    KEELSON_LET(node, controllers::decode<node::Node>(std::move(item)));
    rows.push_back(node_row(node));
  }
  print(Columns().format(std::move(rows)));
  return 0;
}

Result<int> run_node_cordon(const NodeFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_TRY(change_spec(session, flags.name, {{"cordoned", true}}));
  return report_node(flags, "cordoned");
}

Result<int> run_node_uncordon(const NodeFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_TRY(change_spec(session, flags.name,
                          {{"cordoned", nullptr}, {"drain", nullptr}, {"out", nullptr}}));
  return report_node(flags, "uncordoned");
}

Result<int> run_node_drain(const NodeFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_TRY(change_spec(session, flags.name, {{"cordoned", true}, {"drain", true}}));
  if (flags.timeout == std::chrono::seconds(0)) return report_node(flags, "is being drained");
  KEELSON_TRY(await_drained(session, flags, false));
  return report_node(flags, "drained");
}

Result<int> run_node_out(const NodeFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_LET(node, get_node(session, flags.name));
  if (node_holds(node, node::ready_condition) && !flags.force) {
    return fail(
        Code::failed_precondition,
        "node {0} is alive, so its programs could run twice. Use `keelson node drain {0}`, or "
        "--force if the machine has just been switched off",
        flags.name);
  }
  KEELSON_TRY(change_spec(session, flags.name, {{"out", true}}));
  return report_node(flags, "declared out");
}

// The agent needs its credential to hand its programs over, and would use it to register anew.
Result<int> run_node_remove(const NodeFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_LET(node, find_node(session, flags.name));
  if (node && node->status.holds_store) {
    return fail(Code::failed_precondition, "{} is the server's own node; drain it instead",
                flags.name);
  }
  if (node && !node->spec.out) {
    KEELSON_TRY(change_spec(session, flags.name, {{"cordoned", true}, {"drain", true}}));
    KEELSON_TRY(await_drained(session, flags, false));
  }
  const auto revoked =
      session.connection->call({.method = "DELETE",
                                .target = fmt::format("{}/{}", access::tokens_path,
                                                      net::percent_encode(flags.name + "@node"))});
  if (!revoked && revoked.error().reason != resource::Reason::not_found)
    return fail(Error(revoked.error()));
  if (!node && !revoked) KEELSON_TRY(get_node(session, flags.name));
  if (node) {
    KEELSON_TRY(session.client->remove(node_ref(flags.name)));
    KEELSON_TRY(await_drained(session, flags, true));
  }
  return report_node(flags, "removed");
}

}  // namespace keelson::cli
