"""Slow, obvious float64 twins of the filters. Images and guides are (H, W, C)."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve


def box_mean(values, radius):
    return ndimage.uniform_filter(values.astype(float), 2 * radius + 1, mode="reflect", axes=(0, 1))


def guided(image, guide, radius, eps):
    def covariance(one, other):
        products = box_mean(one[..., :, None] * other[..., None, :].astype(float), radius)
        return products - box_mean(one, radius)[..., :, None] * box_mean(other, radius)[..., None, :]

    def applied(slopes, values):
        return np.einsum("yxgc,yxg->yxc", slopes, values)

    slopes = np.linalg.solve(
        covariance(guide, guide) + eps * np.eye(guide.shape[2]), covariance(guide, image)
    )
    offsets = box_mean(image, radius) - applied(slopes, box_mean(guide, radius))
    return applied(box_mean(slopes, radius), guide) + box_mean(offsets, radius)


def bilateral(image, guide, sigma_s, sigma_r, radius):
    height, width = image.shape[:2]
    values, edges = (
        np.pad(a.astype(float), [(radius, radius)] * 2 + [(0, 0)], "reflect") for a in (image, guide)
    )
    sums = weights = 0
    for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1):
        distance = np.hypot(y - radius, x - radius)
        if distance <= radius:
            window = np.s_[y : y + height, x : x + width]
            change = abs(edges[window] - guide).sum(-1, keepdims=True)
            weight = np.exp(-((distance / sigma_s) ** 2 + (change / sigma_r) ** 2) / 2)
            sums, weights = sums + weight * values[window], weights + weight
    return sums / weights


def rows_then_columns(line_filter, image, guide, settings):
    image, guide = image.astype(float), guide.astype(float)
    for setting in settings:
        for _ in "rows", "columns":
            rows = [
                line_filter(row, np.diff(edges, axis=0), setting)
                for row, edges in zip(image, guide, strict=True)
            ]
            image, guide = np.swapaxes(rows, 0, 1), guide.swapaxes(0, 1)
    return image


def convolution(image, guide, sigma_s, sigma_r, iterations, mode):
    def line(row, changes, radius):
        places = np.cumsum([0, *(1 + sigma_s / sigma_r * abs(changes).sum(-1))])
        if mode == "normalised":
            inside = abs(places[:, None] - places) <= radius
            return inside @ row / inside.sum(1, keepdims=True)
        knots = np.clip([-np.inf, *places, np.inf], places[:, None] - radius, places[:, None] + radius)
        areas = [np.trapezoid(np.interp(knots, places, channel), knots) for channel in row.T]
        return np.transpose(areas) / (2 * radius)

    sigmas = sigma_s * np.sqrt(3) * 2.0 ** np.arange(iterations)[::-1] / np.sqrt(4**iterations - 1)
    return rows_then_columns(line, image, guide, np.sqrt(3) * sigmas)


def fast_global_smoother(image, guide, strength, sigma_r, iterations):
    def line(row, changes, strength):
        ties = strength * np.exp(-np.linalg.norm(changes, axis=-1) / sigma_r)
        difference = np.diff(np.eye(len(row)), axis=0)
        return np.linalg.solve(np.eye(len(row)) + difference.T * ties @ difference, row)

    return rows_then_columns(line, image, guide, strength / 4 ** np.arange(iterations))


def perona_malik(image, guide, sigma_r, iterations, rate, conductance):
    both = np.dstack([image, guide]).astype(float)
    for _ in range(iterations):
        padded = np.pad(both, ((1, 1), (1, 1), (0, 0)), "edge")
        changes = np.array([padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2]]) - both
        steepness = ((changes[..., image.shape[2] :] / sigma_r) ** 2).sum(-1, keepdims=True)
        links = np.exp(-steepness) if conductance == "exponential" else 1 / (1 + steepness)
        both += rate * (links * changes).sum(0)
    return both[..., : image.shape[2]]


def gradient(height, width):
    """The matrix of differences down and then across, with zeros for those that leave the image."""
    down, across = (
        sparse.csr_array(np.diff(np.eye(n), axis=0, append=np.eye(n)[-1:])) for n in (height, width)
    )
    return sparse.vstack(
        [sparse.kron(down, sparse.eye_array(width)), sparse.kron(sparse.eye_array(height), across)]
    ).tocsc()


def weighted_least_squares(image, guide, strength, alpha):
    differences, brightness = gradient(*image.shape[:2]), guide.astype(float).mean(-1).ravel()
    ties = strength / (abs(differences @ np.log(brightness + 1e-4 * brightness.max())) ** alpha + 1e-4)
    matrix = sparse.eye_array(brightness.size) + differences.T @ sparse.diags_array(ties) @ differences
    return spsolve(matrix.tocsc(), image.reshape(brightness.size, -1).astype(float)).reshape(image.shape)


def l0_smoothing(image, strength, kappa):
    differences = gradient(*image.shape[:2])
    out = values = image.reshape(-1, image.shape[2]).astype(float)
    beta = 2 * strength
    while beta < 1e5:
        slopes = differences @ out
        steep = (slopes**2).reshape(2, len(values), -1).sum((0, 2)) >= strength / beta
        matrix = sparse.eye_array(len(values)) + beta * differences.T @ differences
        target = values + beta * differences.T @ (slopes * np.tile(steep, 2)[:, None])
        out = spsolve(matrix.tocsc(), target).reshape(values.shape)
        beta *= kappa
    return out.reshape(image.shape)
