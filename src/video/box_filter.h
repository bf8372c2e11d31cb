/* A Kalman filter for a box whose centre keeps its velocity, in continuous time. All noise is in
 * proportion to the box's size, so that neither resolution nor frame rate needs tuning. */
#pragma once

/* One coordinate and its rate of change, with their covariance. */
typedef struct {
    double value, rate;
    double variance, covariance, rate_variance;
} hr_filtered;

typedef struct {
    hr_filtered x, y, width, height;
} hr_box_filter;

/* Boxes are x1, y1, x2, y2, and have an area. */
hr_box_filter hr_box_filter_start(const float *box);
void hr_box_filter_predict(hr_box_filter *filter, double seconds);
void hr_box_filter_correct(hr_box_filter *filter, const float *box);

/* The intersection over union of the predicted box and this one. */
double hr_box_filter_overlap(const hr_box_filter *filter, const float *box);

/* The squared Mahalanobis distance of a box from the prediction, with 4 degrees of freedom. */
double hr_box_filter_surprise(const hr_box_filter *filter, const float *box);

/* The variance of a measured box's centre in x. */
double hr_box_filter_x_variance(const hr_box_filter *filter);

/* From 0 to 1: the spread of a measurement alone, over that with the filter's own doubt added. */
double hr_box_filter_certainty(const hr_box_filter *filter);
