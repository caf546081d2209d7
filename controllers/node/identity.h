// controllers/node/identity.h: who this machine is, and what it has to offer.
#pragma once
#include <filesystem>
#include <string>

#include "controllers/node/messages.h"

namespace keelson::node {

// Kept in DATA_DIR/node/identity, so that neither changes with the host's name.
struct Identity {
  std::string name;
  std::string secret;  // Random. It makes `machine` differ after the directory was wiped.

  // The stored one, or else a new one that is named after the host. A `name` that is given wins.
  // Writes nothing.
  [[nodiscard]] static Result<Identity> find(const std::filesystem::path& data_dir,
                                             const std::string& name);
  [[nodiscard]] Result<> save(const std::filesystem::path& data_dir) const;
  // For `Message::machine`. It also differs for a copy of the directory on another machine.
  [[nodiscard]] std::string machine() const;

  void fields(Fields& field);
};

[[nodiscard]] std::filesystem::path node_directory(const std::filesystem::path& data_dir);

[[nodiscard]] bool is_node_name(std::string_view name);
// The address of a machine that serves on `host`: that, if it is one address, and for a name or a
// wildcard the first IPv4 address that is not loopback.
[[nodiscard]] std::string address_for(const std::string& host);

// Fills in what `facts` leaves empty: this machine's cores and memory, and the loopback address.
[[nodiscard]] Facts completed(Facts facts);
// Refuses what could not be stored in a Node.
[[nodiscard]] Result<> check_facts(const Facts& facts);

}  // namespace keelson::node
