// The steps for servers that share a store: `writeObjects`, `loseLeader` and `checkObjects`.
#include <algorithm>
#include <csignal>

#include "api/client/remote_client.h"
#include "api/kubeconfig/kubeconfig.h"
#include "api/recovery/recovery.h"
#include "tools/drill/engine/registry.h"
#include "tools/drill/engine/stage.h"
#include "tools/drill/features/cluster/object_load.h"

namespace keelson::drill {
namespace {

constexpr size_t writes_between_faults = 10;

// Over HTTPS, with the address of each server, starting at `first`.
Result<std::shared_ptr<resource::Client>> client_of_all(Drill& drill, const Words& servers,
                                                        size_t first) {
  KEELSON_LET(admin, kubeconfig::read(drill.actor(servers.at(0)).data_dir() / "admin.kubeconfig"));
  client::Target target{.tls = admin.tls, .token = admin.token};
  for (size_t step = 0; step < servers.size(); ++step) {
    KEELSON_LET(address, drill.actor(servers[(first + step) % servers.size()]).address());
    target.servers.push_back(address.url());
  }
  KEELSON_LET(connection, client::Connection::open(target));
  return client::make_client(connection);
}

// Fails until every server is in touch with the store and the others, and one of them leads.
Result<size_t> settled_leader(Drill& drill, const Words& servers) {
  std::optional<size_t> leader;
  for (size_t index = 0; index < servers.size(); ++index) {
    KEELSON_LET(connection, drill.actor(servers[index]).connection());
    KEELSON_LET(status, connection->call({.target = std::string(status_path)}));
    KEELSON_LET(ready, connection->http().send({.target = "/readyz"}));
    const Json& instances = resource::member(status, "instances");
    if (ready.status != 200 || instances.size() != servers.size()) {
      return fail(Code::unavailable, "{} is not in touch with the store and every other server",
                  servers[index]);
    }
    if (resource::member(instances[0], "leader") == true) leader = index;  // It lists itself first.
  }
  if (!leader) return fail(Code::unavailable, "no server leads");
  return *leader;
}

Result<> await_object_writes(Drill& drill) {
  const ObjectLoad& load = drill.state<ObjectLoad>();
  const size_t wanted = load.acknowledged() + writes_between_faults;
  return drill.retry([&]() -> Result<> {
    if (load.acknowledged() >= wanted) return {};
    return fail(Code::timeout, "the servers acknowledge no writes");
  });
}

Words read_servers(Arguments& arguments) { return arguments.actors("actors", {Ability::objects}); }

Step read_write_objects(Arguments& arguments) {
  arguments.declare("writeObjects", "");
  return [servers = read_servers(arguments)](Drill& drill) -> Result<> {
    ObjectLoad::Clients clients;
    for (size_t first = 0; first < servers.size(); ++first) {
      KEELSON_LET(client, client_of_all(drill, servers, first));
      clients.push_back(client);
    }
    KEELSON_TRY(drill.retry([&] { return drill.state<ObjectLoad>().start(clients); }));
    return await_object_writes(drill);
  };
}

Result<> strike_leader(Stage& stage, Actor& leader, const std::string& how) {
  if (how == "kill") {
    KEELSON_TRY(leader.stop(SIGKILL));
    stage.inflict(how, leader, "kill -9 of the leader", [&leader] { return leader.start(); });
  } else if (how == "freeze") {
    leader.freeze(false);
    stage.inflict(how, leader, "SIGSTOP of the leader", [&leader] {
      leader.thaw();
      return Result<>();
    });
  } else {
    stage.inflict(how, leader, "the leader is cut off from the store, in silence",
                  [mend = stage.cut(leader.name(), "", LinkState::silent)] {
                    mend();
                    return Result<>();
                  });
  }
  return {};
}

// The fault is lifted once another server has taken over.
Step read_lose_leader(Arguments& arguments) {
  arguments.need("writeObjects", "needs an earlier `writeObjects`");
  const Words servers = read_servers(arguments);
  const std::string how = arguments.choice("how", {"kill", "freeze", "partition"});
  const Duration limit = arguments.duration("within", std::chrono::seconds(15));
  return [=](Drill& drill) -> Result<> {
    size_t leader = 0;
    KEELSON_TRY(drill.retry(
        [&] { return settled_leader(drill, servers).map([&](size_t found) { leader = found; }); }));
    Actor& victim = drill.actor(servers[leader]);
    KEELSON_LET(client, client_of_all(drill, servers, leader));
    Stage& stage = Stage::of(drill);
    const auto start = std::chrono::steady_clock::now();
    KEELSON_TRY(strike_leader(stage, victim, how));
    ReconcileProbe probe;
    const Result<> resumed = drill.retry([&] { return probe.poll(*client); }, limit);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    const std::string outcome =
        resumed ? fmt::format("reconciling resumes after {:.1f} s", took.count())
                : resumed.error().message;
    drill.say(outcome);
    drill.judge(fmt::format("without its leader, the control plane reconciles again within {:g} s",
                            std::chrono::duration<double>(limit).count()),
                resumed && took <= limit ? std::nullopt : std::optional(outcome));
    KEELSON_TRY(await_object_writes(drill));
    return stage.lift({how}, &victim);
  };
}

Step read_check_objects(Arguments& arguments) {
  arguments.need("writeObjects", "needs an earlier `writeObjects`");
  return [servers = read_servers(arguments)](Drill& drill) -> Result<> {
    ObjectLoad& load = drill.state<ObjectLoad>();
    load.stop_writing();
    drill.say(fmt::format("{} writes were acknowledged", load.acknowledged()));
    for (const std::string& server : servers) {
      std::optional<ObjectLoad::Findings> findings;
      const Result<> settled = drill.retry([&]() -> Result<> {
        KEELSON_LET(client, drill.actor(server).client());
        KEELSON_LET(found, load.compare_with(*client));
        findings = found;
        if (!found.misled) return {};
        return fail(Code::timeout, "{}", *found.misled);
      });
      if (!findings) return fail(settled.error());
      drill.judge("every server has every acknowledged write", findings->lost);
      drill.judge("no write is made twice", findings->doubled);
      drill.judge("a watcher that moves between servers sees each write once", findings->misled);
    }
    return {};
  };
}

}  // namespace

void add_cluster(Registry& registry) {
  registry.steps["writeObjects"] = {"actors", read_write_objects};
  registry.steps["loseLeader"] = {"", read_lose_leader};
  registry.steps["checkObjects"] = {"actors", read_check_objects};
}

}  // namespace keelson::drill
