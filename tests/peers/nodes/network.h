// tests/peers/nodes/network.h: machines that are network namespaces, on one switch. Needs root.
//
// Nothing here has a name outside the test, and the host's own network is not touched.
#pragma once
#include <string>
#include <vector>

#include "store/descriptor.h"

namespace keelson::test {

class Network {
 public:
  // While it lives, this thread and the programs that it starts are on one machine.
  class Visit {
   public:
    Visit(const Network& network, size_t machine);
    ~Visit();
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

   private:
    const Network& network_;
  };

  explicit Network(size_t machines);

  [[nodiscard]] static std::string address_of(size_t machine);
  // Packets vanish, and neither end is told.
  void cut(size_t machine) const;
  void mend(size_t machine) const;

 private:
  void ip(size_t machine, const std::string& commands) const;

  Descriptor home_;
  std::vector<Descriptor> spaces_;  // The last is the switch.
};

}  // namespace keelson::test
