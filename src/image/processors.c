#include "image/processors.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

#define IMAGENET "image_mean: [0.485, 0.456, 0.406], image_std: [0.229, 0.224, 0.225]"
#define HALVES "image_mean: 0.5, image_std: 0.5"
#define CLIP                                                                                       \
    "image_mean: [0.48145466, 0.4578275, 0.40821073], "                                            \
    "image_std: [0.26862954, 0.26130258, 0.27577711]"
#define BY_EDGE "default_to_square: false, "
#define CROPPED "do_center_crop: true, crop_size: 224, "
#define DETR "{size: {shortest_edge: 800, longest_edge: 1333}, do_pad: true, " IMAGENET "}"

/* Names are in lower case, with only letters and digits, and each between spaces. */
static const hr_processor processors[] = {
    {" detr conditionaldetr deformabledetr groundingdino tabletransformer dabdetr rfdetr ", DETR,
     HR_PROCESSOR_DETECTOR},
    {" yolos ", DETR, HR_PROCESSOR_YOLOS},
    {" rtdetr rtdetrv2 dfine ",
     "{" BY_EDGE "size: [640, 640], do_normalize: false, do_pad: false, " IMAGENET "}",
     HR_PROCESSOR_PLAIN},
    {" vit vitmae vitmsn swin swinv2 layoutlmv3 ", "{size: 224, " HALVES "}", HR_PROCESSOR_PLAIN},
    {" dinov3vit ", "{size: 224, " IMAGENET "}", HR_PROCESSOR_PLAIN},
    {" deit ", "{size: 256, resample: 3, " CROPPED HALVES "}", HR_PROCESSOR_PLAIN},
    {" beit ", "{size: 224, resample: 3, do_center_crop: false, crop_size: 224, " HALVES "}",
     HR_PROCESSOR_PLAIN},
    {" convnext convnextv2 resnet regnet cvt ",
     "{" BY_EDGE "size: 384, resample: 3, crop_pct: 0.875, " HALVES "}", HR_PROCESSOR_CONVNEXT},
    {" bit dinov2 clip chineseclip ", "{" BY_EDGE "size: 224, resample: 3, " CROPPED CLIP "}",
     HR_PROCESSOR_PLAIN},
    {" siglip ", "{" BY_EDGE "size: [224, 224], resample: 3, " HALVES "}", HR_PROCESSOR_PLAIN},
    {" mobilenetv1 mobilenetv2 ", "{" BY_EDGE "size: 256, " CROPPED HALVES "}", HR_PROCESSOR_PLAIN},
    {" mobilevit mobilevitv2 ",
     "{" BY_EDGE "size: 224, resample: 3, do_center_crop: true, crop_size: 256, "
     "do_normalize: false, do_flip_channel_order: true}",
     HR_PROCESSOR_PLAIN},
    {" segformer ", "{size: 512, " IMAGENET "}", HR_PROCESSOR_PLAIN},
    {" blip ", "{size: 384, resample: 3, " CLIP "}", HR_PROCESSOR_PLAIN},
    {" dpt ", "{size: 384, resample: 3, do_pad: false, " HALVES "}", HR_PROCESSOR_PLAIN},
    {" owlvit ", "{size: 768, resample: 3, do_center_crop: false, crop_size: 768, " CLIP "}",
     HR_PROCESSOR_PLAIN},
};

const hr_processor *hr_find_processor(const char *name)
{
    char word[96] = " ";
    size_t length = 1;
    for (; *name && length < sizeof word - 2; name++)
        if (isalnum((unsigned char)*name))
            word[length++] = (char)tolower((unsigned char)*name);
    char *ending = strstr(word, "imageprocessor");
    if (ending || (ending = strstr(word, "featureextractor")))
        length = (size_t)(ending - word);
    memcpy(word + length, " ", 2);
    for (size_t i = 0; i < HR_COUNT_OF(processors); i++)
        if (strstr(processors[i].names, word))
            return &processors[i];
    return NULL;
}
