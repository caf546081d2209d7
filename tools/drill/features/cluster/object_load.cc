#include "tools/drill/features/cluster/object_load.h"

#include <algorithm>
#include <iterator>

namespace keelson::drill {
namespace {

using resource::Json;

constexpr std::chrono::milliseconds load_pause{50};
constexpr const char* write_label = "drill-write";

std::string write_of(const Json& map) {
  return std::string(resource::text_of(resource::member(map, "metadata", "labels", write_label)));
}

template <typename Some, typename Others>
std::optional<std::string> missing_from(const Some& some, const Others& others,
                                        std::string_view what) {
  std::vector<std::string> missing;
  std::ranges::set_difference(some, others, std::back_inserter(missing));
  if (missing.empty()) return std::nullopt;
  return fmt::format("{} {}, such as the write {}", missing.size(), what, missing.front());
}

}  // namespace

Result<> ObjectLoad::start(const Clients& clients) {
  if (watcher_.joinable()) return {};  // A second set of writers would repeat the names.
  KEELSON_LET(before, clients.at(0)->list(resource::types::config_maps(), {}, {.limit = 1}));
  watcher_ = std::jthread([this, client = clients[0], after = before.version](
                              const std::stop_token& stop) { follow(*client, after, stop); });
  for (size_t index = 0; index < clients.size(); ++index) {
    writers_.emplace_back([this, index, client = clients[index]](const std::stop_token& stop) {
      for (int count = 0; !stop.stop_requested(); ++count) {
        write(*client, fmt::format("{}-{}", index, count));
        std::this_thread::sleep_for(load_pause);
      }
    });
  }
  return {};
}

size_t ObjectLoad::acknowledged() const {
  const std::lock_guard lock(mutex_);
  return acknowledged_.size();
}

void ObjectLoad::write(resource::Client& client, const std::string& label) {
  const Json metadata = {
      {"generateName", "drill-"}, {"namespace", "default"}, {"labels", {{write_label, label}}}};
  if (!client.create(resource::types::config_maps(), {{"metadata", metadata}})) return;
  const std::lock_guard lock(mutex_);
  acknowledged_.insert(label);
}

void ObjectLoad::follow(resource::Client& client, Revision after, const std::stop_token& stop) {
  for (; !stop.stop_requested(); std::this_thread::sleep_for(load_pause)) {
    const auto watch =
        client.watch(resource::types::config_maps(), {.labels = write_label}, {after});
    while (watch && !stop.stop_requested()) {
      const auto events = (*watch)->next(load_pause);
      if (!events) break;
      after = (*watch)->progress();
      const std::lock_guard lock(mutex_);
      for (const resource::Event& event : *events) {
        if (event.type == resource::EventType::added) watched_.insert(write_of(event.object));
      }
    }
  }
}

Result<ObjectLoad::Findings> ObjectLoad::compare_with(resource::Client& client) const {
  KEELSON_LET(list, client.list(resource::types::config_maps(), {.labels = write_label}));
  std::multiset<std::string> stored;
  for (const Json& map : list.items) stored.insert(write_of(map));
  const std::lock_guard lock(mutex_);
  const auto unseen = missing_from(stored, watched_, "are stored but were not seen");
  return Findings{
      .lost = missing_from(acknowledged_, stored, "were acknowledged and are not stored"),
      .doubled = missing_from(stored, std::set(stored.begin(), stored.end()), "are stored twice"),
      .misled =
          unseen ? unseen : missing_from(watched_, stored, "were seen more often than stored")};
}

Result<> ReconcileProbe::poll(resource::Client& client) {
  const resource::Type& type = resource::types::secrets();
  if (!orphan_) {
    const Json owner = {
        {"apiVersion", "v1"}, {"kind", "Secret"}, {"name", "gone"}, {"uid", "gone"}};
    const Json metadata = {{"generateName", "orphan-"},
                           {"namespace", "default"},
                           {"ownerReferences", Json::array({owner})}};
    KEELSON_LET(made, client.create(type, {{"metadata", metadata}}));
    orphan_ = resource::ref_to(type, made);
  }
  KEELSON_LET(found, client.find(*orphan_));
  if (!found) return {};
  return fail(Code::timeout, "no controller has deleted the orphan {}", orphan_->name);
}

}  // namespace keelson::drill
