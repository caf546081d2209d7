// controllers/hub/mailboxes.h: gets, lists and watches of the Mailbox kind, answered from memory.
//
// Resource versions here count changes to mailboxes, and are not the store's. They begin at the
// clock's microseconds, so that a watch from before a restart or a failover has expired.
#pragma once
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "api/net/exchange.h"
#include "api/resource/kind.h"
#include "controllers/placement/sites.h"

namespace keelson::hub {

inline constexpr std::string_view mailboxes_path = "/apis/keelson.dev/v1/mailboxes";

// For one thread. The sites must outlive it.
class Mailboxes {
 public:
  // `wake` is called on any thread when `work` has more to do.
  Mailboxes(resource::KindPtr kind, const placement::Sites& sites, std::function<void()> wake);

  // It checks no credentials.
  void answer(const net::ExchangePtr& exchange);
  void touch(const placement::Touches& touches);
  // Writes the next part of each reply whose reader has taken the last.
  void work();
  void break_off();

 private:
  class Reader;
  struct Versions {
    Revision created;
    Revision relabelled;
    Revision changed;
    placement::Labels labels;
  };

  [[nodiscard]] resource::Reply<> begin(const net::ExchangePtr& exchange);
  void recall_shown(Reader& reader) const;
  [[nodiscard]] resource::Reply<bool> write_list(Reader& reader, std::string& out) const;
  [[nodiscard]] resource::Reply<bool> write_events(Reader& reader, std::string& out) const;
  [[nodiscard]] std::string stored_form(const std::string& name, resource::Shape shape) const;

  const resource::KindPtr kind_;
  const placement::Sites& sites_;
  const std::function<void()> wake_;
  Revision latest_;
  Revision horizon_;  // Removals up to here are forgotten.
  std::map<std::string, Versions> versions_;
  std::map<Revision, std::string> log_;  // The latest change of each, and recent removals.
  std::deque<Revision> removals_;
  std::vector<std::shared_ptr<Reader>> readers_;
};

}  // namespace keelson::hub
