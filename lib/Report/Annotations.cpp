#include "Report/Annotations.h"

#include "Markdown/MarkdownText.h"
#include "Report/ForecastText.h"
#include "Report/Overview.h"

namespace cuperf {
namespace {

constexpr std::string_view unitOf(Space space) {
  return space == Space::Shared ? "wavefront" : space == Space::Constant ? "read" : "sector";
}

/// What stands in backticks stays code, and the rest is no markup.
std::string prose(std::string_view text) {
  std::string result;
  for (bool isCode = false; !text.empty(); isCode = !isCode) {
    const std::string_view part = text.substr(0, text.find('`'));
    result += isCode ? concat("`", printable(part), "`") : markdown::plain(part);
    text.remove_prefix(std::min(text.size(), part.size() + 1));
  }
  return result;
}

/// "32 sectors (ideal 4)".
std::string hintOf(const Access &access) {
  if (access.certainty == Certainty::Unknown)
    return concat("? ", unitOf(access.space), "s");
  return concat(counted(access.cost, unitOf(access.space)),
                access.cost > access.ideal ? concat(" (ideal ", access.ideal, ")") : "");
}

/// Which sector or bank the first lanes go to, in the costliest request.
std::string lanesOf(const Access &access) {
  constexpr int kLanesShown = 8;
  if (access.requests.empty())
    return {};
  const WarpRequest &request = access.requests.front().request;
  const bool isShared = access.space == Space::Shared;
  Strings places;
  std::vector<int64_t> sectors;
  int shown = 0;
  forEachLane(request.active, [&](int lane) {
    if (++shown > kLanesShown)
      return;
    const int64_t sector = floorDivide(request.offsets[lane], kSectorBytes);
    if (std::ranges::count(sectors, sector) == 0)
      sectors.push_back(sector);
    const int64_t word = floorDivide(request.offsets[lane], kBankBytes);
    places.push_back(concat(isShared ? word & (kWarpSize - 1)
                                     : std::ranges::find(sectors, sector) - sectors.begin()));
  });
  return concat("\n\nThe first lanes use ", isShared ? "banks " : "sectors ", join(places, ", "),
                ".");
}

std::string detailsOf(const Access &access, const KernelModel &kernel) {
  std::string text = concat("**", nameOf(access.space), " ", nameOf(access.kind), "** of ",
                            counted(access.bytes, "byte"), " a lane: ");
  if (access.certainty == Certainty::Unknown)
    return concat(text, "cost unknown, as ", prose(access.caveat), ".");
  text += concat(hintOf(access), " a warp, predicted",
                 !access.spacing.empty() ? "; " + prose(access.spacing)
                 : access.isContiguous   ? "; neighbouring threads touch neighbouring addresses"
                                         : "",
                 ".", lanesOf(access));
  Strings assumptions;
  if (!access.caveat.empty())
    assumptions.push_back(access.caveat);
  if (!kernel.launch.isBlockExact())
    assumptions.push_back(concat("blocks are ", nameOf(kernel.launch.block), " threads, ",
                                 kernel.launch.blockAssumption));
  return assumptions.empty()
             ? text
             : concat(text, "\n\nAssuming that ", prose(join(assumptions, ", and that ")), ".");
}

Resource limiterOf(const KernelModel &model) {
  const std::optional<int64_t> blocks = model.launch.blockCount();
  const BlockWork work = model.blockWork();
  return (blocks ? work.onGrid(*blocks) : work.onFullGpu()).limiter;
}

/// One that is ready as a quick-fix, or else the one that the gravest finding suggests.
std::string bestRewriteOf(const RankedKernel &kernel) {
  for (const Finding *finding : kernel.findings)
    if (finding->fix)
      return concat(" | quick-fix: ", finding->fix->rewrite);
  for (const Finding *finding : kernel.findings)
    if (!finding->rewrite.empty())
      return concat(" | try: ", finding->rewrite,
                    finding->level.empty() ? "" : concat(" (", finding->level, ")"));
  return {};
}

} // namespace

Annotations annotationsOf(const Analysis &analysis, const std::string &file) {
  Annotations found;
  // Of a template's instantiations, or a helper's callers, the costliest speaks for all.
  std::map<std::pair<Location, AccessKind>, std::pair<const Access *, const KernelModel *>> worst;
  std::set<Location> headed;
  for (const RankedKernel &ranked : rankKernels(analysis)) {
    const KernelModel &model = ranked.kernel->model;
    for (const Access &access : model.accesses)
      if (access.where.file == file)
        if (auto &kept = worst[{access.where, access.kind}];
            !kept.first || access.waste() > kept.first->waste())
          kept = {&access, &model};
    if (model.where.file == file && headed.insert(model.where).second)
      found.headings.push_back(
          {model.where, concat("occupancy ", model.resources ? "" : "up to ",
                               percent(model.occupancy().share()), " on ", model.arch.name(),
                               " | predicted bound: ", namesOf(limiterOf(model)).description,
                               bestRewriteOf(ranked))});
  }
  for (const auto &[place, kept] : worst) {
    const auto &[access, kernel] = kept;
    // `a[i] += x` loads and stores.
    if (!found.costs.empty() && found.costs.back().begin == access->where &&
        found.costs.back().end == access->end)
      found.costs.back().details +=
          concat("\n\nThe ", nameOf(access->kind), " takes ", hintOf(*access), ".");
    else
      found.costs.push_back(
          {access->where, access->end, hintOf(*access), detailsOf(*access, *kernel)});
  }
  return found;
}

} // namespace cuperf
