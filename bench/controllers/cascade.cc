#include "bench/controllers/cascade.h"

#include <chrono>

#include "tests/support/check.h"

namespace keelson::bench {
namespace {

template <typename T>
T granted(resource::Reply<T> reply) {
  return test::must(Result<T>(std::move(reply)));
}

}  // namespace

double time_cascade(resource::Client& client, int dependents, resource::Propagation propagation) {
  using resource::Json;
  constexpr int commit_size = 500;
  const resource::Type& maps = resource::types::config_maps();
  const std::string ns(resource::name_of(granted(client.create(
      resource::types::namespaces(), {{"metadata", {{"generateName", "cascade-"}}}}))));
  const Json owner =
      granted(client.create(maps, {{"metadata", {{"name", "owner"}, {"namespace", ns}}}}));
  const Json references = Json::array({{{"apiVersion", "v1"},
                                        {"kind", "ConfigMap"},
                                        {"name", "owner"},
                                        {"uid", resource::uid_of(owner)},
                                        {"blockOwnerDeletion", true}}});
  for (int made = 0; made < dependents;) {
    resource::Commit commit;
    for (; made < dependents && commit.writes.size() < commit_size; ++made) {
      commit.writes.push_back(resource::Write::create(maps, {{"metadata",
                                                              {{"name", fmt::format("d{}", made)},
                                                               {"namespace", ns},
                                                               {"ownerReferences", references}}}}));
    }
    granted(client.commit(std::move(commit)));
  }

  const auto start = std::chrono::steady_clock::now();
  granted(client.remove({maps, ns, "owner"}, propagation));
  const auto is_done = [&] {
    if (granted(client.find({maps, ns, "owner"}))) return false;
    return propagation == resource::Propagation::orphan ||
           granted(client.list(maps, {.ns = ns}, {.limit = 1})).items.empty();
  };
  if (!test::eventually(is_done, std::chrono::minutes(10)))
    throw std::runtime_error("the cascade never ended");
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const auto left = granted(client.list(maps, {.ns = ns}, {.metadata_only = true})).items.size();
  if (std::cmp_not_equal(left, propagation == resource::Propagation::orphan ? dependents : 0)) {
    throw std::runtime_error(fmt::format("{} of {} dependents are left", left, dependents));
  }
  return elapsed.count();
}

}  // namespace keelson::bench
