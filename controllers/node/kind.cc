#include "controllers/node/kind.h"

namespace keelson::node {

void Resources::fields(Fields& field) {
  field("cpuMillis", cpu_millis).min(0).doc("1000 for each core.");
  field("memoryBytes", memory_bytes).min(0).doc("Bytes of memory.");
}

void Node::Spec::fields(Fields& field) {
  field("cordoned", cordoned).doc("Nothing new is placed here. What runs here stays.");
  field("drain", drain).doc("As cordoned, and whatever can move is moved to other nodes.");
  field("out", out)
      .doc(
          "Your word that nothing runs on this machine: it is off, or wiped. Keelson stops waiting "
          "for "
          "it. If you are wrong, two copies of a program can run at once.");
}

void Node::Status::fields(Fields& field) {
  field("address", address).doc("The IP address at which other machines reach its programs.");
  field("capacity", capacity).doc("What it offers.");
  field("requested", requested).doc("What the Processes placed here ask for together.");
  field("processes", processes).always().doc("How many are placed here, and have not ended.");
  field("holdsStore", holds_store).doc("It is the server with the embedded store: never fenced.");
  field("machine", machine).doc("Tells apart two machines that use this name.");
  field("anchor", anchor).doc("Shows whether the store's record of what runs here can be trusted.");
  field("lostAfterMs", lost_after_ms).doc("The silence after which its fenced programs are dead.");
}

controllers::Kind Node::kind() {
  return {.group = "keelson.dev",
          .name = "Node",
          .namespaced = false,
          .doc = "A machine that runs Processes.",
          .short_names = {"no"},
          .columns = {
              {"Ready", R"(.status.conditions[?(@.type=="Ready")].status)"},
              {"Reason", R"(.status.conditions[?(@.type=="Ready")].reason)"},
              {"Address", ".status.address"},
              {"Processes", ".status.processes", "integer"},
              {"Age", ".metadata.creationTimestamp", "date"},
              {"Millicores", ".status.capacity.cpuMillis", "integer", true},
              {"Memory", ".status.capacity.memoryBytes", "integer", true},
              {"Message", R"(.status.conditions[?(@.type=="Ready")].message)", "string", true}}};
}

}  // namespace keelson::node
