// examples/machines/fleet.h: a Fleet is some machines at a provider, and a DNS record that points
// at the ones that are up.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include "controllers/runtime/controller.h"
#include "examples/machines/provider.h"

namespace machines {

struct Fleet {
  static keelson::controllers::Kind kind() {
    return {.group = "example.com",
            .name = "Fleet",
            .columns = {{"Host", ".spec.host"}, {"Addresses", ".status.addresses"}}};
  }

  struct Spec {
    std::string host;
    int machines = 3;
    void fields(keelson::controllers::Fields& field) {
      field("host", host).required().min(1).doc("The name of the DNS record.");
      field("machines", machines).min(0).max(100).doc("How many to keep.");
    }
  };

  struct Status {
    std::vector<std::string> addresses;
    void fields(keelson::controllers::Fields& field) {
      field("addresses", addresses).doc("Of the machines that are up.");
    }
  };
};

// The provider must outlive it.
[[nodiscard]] std::shared_ptr<keelson::controllers::Reconciler> make_fleet_controller(
    Provider& provider);

}  // namespace machines
