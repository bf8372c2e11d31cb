#include "video/slam/loops/search.h"

#include <stdlib.h>

#include "video/slam/loops/places.h"
#include "video/slam/loops/sharpen.h"

/* Within a piece, odometry has to find a loop credible. Between two, only the pictures speak. */
static const double LEAST_LOOP_SHARE = 0.12, MOST_SURPRISE = 25, LEAST_JOIN_SHARE = 0.2;
enum { LEAST_JOIN_AGREEING = 30, MOST_RIVALS = 3, MOST_JOINED_PIECES = 2 };

/* Shares of the snapshots that must align. Repeated texture explains a wall or two but seldom a
 * whole view, so the further a loop is from odometry, the more of the view must bear it out. */
static const double EXPECTED_OVERLAP = 0.55, UNEXPECTED_OVERLAP = 0.85, UNEXPECTED_SURPRISE = 2;

/* Changes of view: a keyframe within the first of the last one adds nothing, and one beyond the
 * second of another shows another place. */
static const double SAME_VIEW = 0.02, OTHER_PLACE = 0.4;

/* In a long recording, keyframes after a revisit are passed over, to keep to about this many. */
enum { MOST_REVISITS = 3000 };

typedef struct {
    const hr_exec *exec;
    const hr_route *route;
    hr_revisits *revisits;
    uint32_t later;
    hr_likeness likes[HR_MOST_LIKENESSES];
    size_t like_count;
} search;

hr_similarity hr_revisit_bridge(const hr_route *route, const hr_revisit *revisit)
{
    const hr_keyframe *each = route->keyframes->each;
    hr_similarity earlier = {each[revisit->edge.from].pose, 1};
    hr_similarity into_later = {hr_inverted(&each[revisit->edge.to].pose), 1};
    hr_similarity later = hr_similarity_composed(&earlier, &revisit->edge.measured);
    return hr_similarity_composed(&later, &into_later);
}

double hr_revisit_disagreement(const hr_route *route, const hr_revisit *a, const hr_revisit *b)
{
    hr_similarity own = {route->keyframes->each[a->edge.to].pose, 1};
    hr_similarity by_a = hr_revisit_bridge(route, a), by_b = hr_revisit_bridge(route, b);
    by_a = hr_similarity_composed(&by_a, &own);
    by_b = hr_similarity_composed(&by_b, &own);
    hr_similarity difference = hr_similarity_between(&by_a, &by_b);
    return hr_view_change(&difference.motion, route->nearness[a->edge.to]);
}

static uint32_t piece_of(const search *self, uint32_t keyframe)
{
    return self->route->keyframes->each[keyframe].piece;
}

/* Of the keyframes of the same piece that look much alike: the one that odometry puts nearest,
 * which on repeated texture is the true one, and then the one that looks most alike. */
static bool choose_candidates(const search *self, uint32_t candidates[2])
{
    double least_change = INFINITY;
    uint32_t most_votes = 0;
    for (const hr_likeness *like = self->likes; like < self->likes + self->like_count; like++) {
        if (3 * like->votes < most_votes)
            break;
        if (piece_of(self, like->keyframe) != piece_of(self, self->later))
            continue;
        double change = hr_route_view_change(self->route, like->keyframe, self->later);
        /* Drift may have added to the change. */
        if (!hr_route_has_returned(self->route, like->keyframe, self->later, 0.6 * change))
            continue;
        if (most_votes == 0) {
            most_votes = like->votes;
            candidates[1] = like->keyframe;
        }
        if (change < least_change) {
            least_change = change;
            candidates[0] = like->keyframe;
        }
    }
    return most_votes > 0;
}

/* The whole view, for the most surprising. */
static double overlap_needed(double surprise)
{
    if (surprise < UNEXPECTED_SURPRISE)
        return EXPECTED_OVERLAP +
               (UNEXPECTED_OVERLAP - EXPECTED_OVERLAP) * surprise / UNEXPECTED_SURPRISE;
    double doubt = (surprise - UNEXPECTED_SURPRISE) / (MOST_SURPRISE - UNEXPECTED_SURPRISE);
    return UNEXPECTED_OVERLAP + (1 - UNEXPECTED_OVERLAP) * sqrt(doubt);
}

/* Sharpens a revisit that is a loop, and leaves any other with no agreeing features. */
static hr_status judge_loop(const search *self, hr_revisit *revisit, hr_error *error)
{
    const hr_route *route = self->route;
    hr_graph_edge *edge = &revisit->edge;
    const uint32_t agreeing = revisit->agreeing;
    revisit->agreeing = 0;
    if (revisit->share < LEAST_LOOP_SHARE)
        return HR_OK;
    double change = hr_view_change(&edge->measured.motion, route->nearness[edge->from]);
    if (!hr_route_has_returned(route, edge->from, edge->to, change) ||
        !(hr_route_surprise(route, edge) <= MOST_SURPRISE))
        return HR_OK;
    double overlap = 0;
    HR_TRY(hr_sharpen_edge(self->exec, route, edge, &overlap, error));
    if (overlap >= overlap_needed(hr_route_surprise(route, edge)))
        revisit->agreeing = agreeing;
    return HR_OK;
}

/* The second candidate is taken if the first fails, or if it says the same with more features. */
static hr_status close_loop(search *self, hr_error *error)
{
    uint32_t candidates[2] = {0};
    if (!choose_candidates(self, candidates))
        return HR_OK;
    hr_revisit near, far = {0};
    HR_TRY(hr_verify_revisit(self->exec, self->route, candidates[0], self->later,
                             HR_MATCH_NEAR_ROUTE, &near, error));
    HR_TRY(judge_loop(self, &near, error));
    if (near.agreeing == 0 || candidates[1] != candidates[0])
        HR_TRY(hr_verify_revisit(self->exec, self->route, candidates[1], self->later,
                                 HR_MATCH_ANYWHERE, &far, error));
    if (far.agreeing > near.agreeing &&
        (near.agreeing == 0 ||
         hr_revisit_disagreement(self->route, &far, &near) < HR_MOST_DISAGREEMENT)) {
        HR_TRY(judge_loop(self, &far, error));
        near = far.agreeing > 0 ? far : near;
    }
    if (near.agreeing > 0)
        HR_PUSH(*self->revisits, near);
    return HR_OK;
}

static bool is_near_any(const hr_route *route, uint32_t keyframe, const uint32_t *others,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (hr_route_view_change(route, HR_MIN(keyframe, others[i]), HR_MAX(keyframe, others[i])) <
            OTHER_PLACE)
            return true;
    return false;
}

/* Joins on to the piece of likes[first], unless some other place in that fits about as well. */
static hr_status join_piece(search *self, size_t first, hr_error *error)
{
    uint32_t tried[1 + MOST_RIVALS] = {self->likes[first].keyframe};
    hr_revisit best, rival;
    HR_TRY(hr_verify_revisit(self->exec, self->route, tried[0], self->later, HR_MATCH_ANYWHERE,
                             &best, error));
    if (best.agreeing < LEAST_JOIN_AGREEING || best.share < LEAST_JOIN_SHARE || !best.has_scale)
        return HR_OK;
    double overlap = 0;
    HR_TRY(hr_sharpen_edge(self->exec, self->route, &best.edge, &overlap, error));
    if (overlap < UNEXPECTED_OVERLAP)
        return HR_OK;
    for (size_t i = first + 1, count = 1; i < self->like_count && count <= MOST_RIVALS; i++) {
        uint32_t other = self->likes[i].keyframe;
        if (4 * self->likes[i].votes < self->likes[first].votes)
            break;
        if (piece_of(self, other) != piece_of(self, tried[0]) ||
            is_near_any(self->route, other, tried, count))
            continue;
        tried[count++] = other;
        HR_TRY(hr_verify_revisit(self->exec, self->route, other, self->later, HR_MATCH_ANYWHERE,
                                 &rival, error));
        if (rival.share >= best.share / 2 &&
            hr_revisit_disagreement(self->route, &best, &rival) >= HR_MOST_DISAGREEMENT)
            return HR_OK;
    }
    HR_PUSH(*self->revisits, best);
    return HR_OK;
}

static hr_status join_pieces(search *self, hr_error *error)
{
    uint32_t pieces[1 + MOST_JOINED_PIECES] = {piece_of(self, self->later)};
    for (size_t i = 0, count = 1; i < self->like_count && count <= MOST_JOINED_PIECES; i++) {
        uint32_t piece = piece_of(self, self->likes[i].keyframe);
        bool is_new = true;
        for (size_t j = 0; j < count; j++)
            is_new &= pieces[j] != piece;
        if (is_new) {
            pieces[count++] = piece;
            HR_TRY(join_piece(self, i, error));
        }
    }
    return HR_OK;
}

/* A keyframe that shows a known place well stays out of the index. So every lap of a circuit is
 * tied to the first, and neither the index nor the graph's core grows with the laps. */
static bool is_known_place(const search *self, size_t first_revisit)
{
    for (size_t i = first_revisit; i < self->revisits->count; i++) {
        const hr_graph_edge *edge = &self->revisits->items[i].edge;
        if (hr_view_change(&edge->measured.motion, self->route->nearness[edge->from]) < OTHER_PLACE)
            return true;
    }
    return false;
}

static hr_status search_all(search *self, hr_places *places, hr_error *error)
{
    const size_t count = self->route->keyframes->count;
    for (uint32_t k = 0, last_searched = 0, resume_at = 0; k < count; k++) {
        bool starts_piece = k == 0 || piece_of(self, k - 1) != piece_of(self, k);
        bool ends_piece = k + 1 == count || piece_of(self, k + 1) != piece_of(self, k);
        if (!starts_piece && !ends_piece &&
            (k < resume_at || hr_route_view_change(self->route, last_searched, k) < SAME_VIEW))
            continue;
        size_t before = self->revisits->count;
        self->later = last_searched = k;
        self->like_count = hr_places_find(places, k, self->likes);
        HR_TRY(close_loop(self, error));
        HR_TRY(join_pieces(self, error));
        if (is_known_place(self, before))
            resume_at = k + 1 + (uint32_t)(count / MOST_REVISITS);
        else
            hr_places_add(places, k);
    }
    return HR_OK;
}

hr_status hr_find_revisits(const hr_exec *exec, const hr_route *route, hr_revisits *revisits,
                           hr_error *error)
{
    hr_places *places = NULL;
    search self = {.exec = exec, .route = route, .revisits = revisits};
    hr_status status = hr_places_open(route->keyframes, &places, error);
    if (status == HR_OK)
        status = search_all(&self, places, error);
    hr_places_close(places);
    return status;
}
